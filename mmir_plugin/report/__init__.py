"""Reports on scored runs: a page, tables and curves. Needs neither PyTorch nor OpenMMLab."""
