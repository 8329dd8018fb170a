"""The networks, losses and augmentations, in PyTorch alone."""
