"""Merging a whole shoot."""
