"""Reading raw files and writing pictures."""
