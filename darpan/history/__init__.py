"""The order of a saved run's batches, what stands open after each, and how people have judged it."""
