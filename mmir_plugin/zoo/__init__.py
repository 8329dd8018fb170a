"""The model card, the two tasks, and the trained models inside the package."""
