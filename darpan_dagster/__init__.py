"""The platform around the engine: store, services, Dagster definitions, API and command line."""
