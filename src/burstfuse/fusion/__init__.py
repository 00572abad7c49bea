"""The merge: its stages in order, what goes in and what comes out."""
