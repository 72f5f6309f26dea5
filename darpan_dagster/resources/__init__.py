"""What assets get from Dagster: their hold on a batch, and the engine."""
