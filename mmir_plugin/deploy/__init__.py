"""Runs a trained network, in PyTorch or as an export, and writes the export."""
