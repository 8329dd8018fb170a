"""Saving, resuming and loading, and the model card that goes with the weights."""
