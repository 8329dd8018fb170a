"""Building blocks that belong to no one model."""
