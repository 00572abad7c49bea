"""Simulating bursts, training, evaluating, and the papers' tables."""
