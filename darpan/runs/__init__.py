"""Batches and their run results, from the start to the output."""
