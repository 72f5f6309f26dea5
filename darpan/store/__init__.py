"""Tables and migrations, on SQLite or PostgreSQL. Every row belongs to a tenant, or to a user."""
