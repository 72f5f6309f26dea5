"""Start runs, and Dagster's own processes."""
