"""Predictions as they are decoded, saved and read back."""
