"""Importing this registers every method."""

from darpan_dagster.api.methods import automations, chat, outputs, runs, saved_runs
from darpan_dagster.api.registry import METHODS

__all__ = ["METHODS", "automations", "chat", "outputs", "runs", "saved_runs"]
