"""The outside systems: Google Chat, SFTP servers, folders and SQL databases. No store, no tenants."""
