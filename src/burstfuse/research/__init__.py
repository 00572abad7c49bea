"""Training, evaluation and the papers' tables."""
