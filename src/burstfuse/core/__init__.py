"""Values and small mathematics that every other package shares."""
