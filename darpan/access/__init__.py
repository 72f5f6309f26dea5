"""Who is calling: tenants, users, roles, tokens and secrets."""
