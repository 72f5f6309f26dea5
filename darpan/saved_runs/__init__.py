"""Saved runs and rule sets: stored with their versions, or read from a file for one comparison."""
