"""Reports on scored runs: a page, tables and curves. Needs neither PyTorch nor OpenMMLab."""

FILES = ("report.html", "report.json", "table.md", "table.tex", "curves.csv", "curves.pdf")
