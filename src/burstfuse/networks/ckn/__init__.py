"""Continuous kernel networks (Biscarrat et al.)."""
