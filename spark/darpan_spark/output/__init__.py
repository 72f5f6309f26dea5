"""Publish a result, and read it back: by the page, as a file, or as a report."""
