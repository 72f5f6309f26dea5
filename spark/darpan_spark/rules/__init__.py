"""Rules: tied to columns, evaluated on pairs, and totalled."""
