"""Each saved run's assets: its sources, the five stages of its batches, and their history."""
