"""A result as HTML. The review pages and `--out report.html` share these templates."""
