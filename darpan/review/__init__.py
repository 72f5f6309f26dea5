"""Differences over time, and what people do about them."""
