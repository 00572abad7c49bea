"""A burst to try, with nothing to download."""
