"""Start runs and Dagster's own processes, and keep Dagster's records in step with Darpan's."""
