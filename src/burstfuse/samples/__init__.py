"""The cloud of samples, and its geometry."""
