"""Automations: what users write, when they fire, and what follows a run."""
