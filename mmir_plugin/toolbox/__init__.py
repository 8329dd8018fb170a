"""Working with OpenMMLab's configs, models and scripts."""
