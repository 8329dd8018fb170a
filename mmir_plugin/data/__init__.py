"""Reading frames, masks and annotations. Needs neither PyTorch nor OpenMMLab."""
