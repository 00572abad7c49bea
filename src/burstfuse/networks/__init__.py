"""The PyTorch modules, their losses and their export."""
