"""The SQL of `check` and `where`: parsed against an allow-list, then translated."""
