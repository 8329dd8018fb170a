"""Scores: arrays in, numbers out. Needs neither PyTorch nor OpenMMLab."""
