"""Darpan's Dagster instance: its settings, its UI, and keeping its records in step with the store."""
