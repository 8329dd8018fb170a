"""The optimizer, its schedule and precision, and weight averaging."""
