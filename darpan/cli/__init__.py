"""The `darpan` command. Commands parse, call a service and print."""
