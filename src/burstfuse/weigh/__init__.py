"""How much each sample counts."""
