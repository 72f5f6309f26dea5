"""Sensors. Each is on from the start, keeps its state in the store, and changes nothing in a preview."""
