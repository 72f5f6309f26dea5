"""The five stages of a batch, and its history. Each calls a service and returns metadata."""
