"""From bytes to frames, and from arrays to bytes."""
