"""Pictures of what a model did at one pixel."""
