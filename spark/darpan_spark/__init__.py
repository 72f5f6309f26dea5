"""The reconciliation engine. It knows nothing of Dagster, the database, tenants or the network."""
