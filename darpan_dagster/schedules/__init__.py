"""Schedules. Each is on from the start."""
