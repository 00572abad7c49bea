"""Where each frame lies against the reference."""
