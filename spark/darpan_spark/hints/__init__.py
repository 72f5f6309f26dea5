"""Warnings that name the setting under which differences would go. Hints match nothing themselves."""
