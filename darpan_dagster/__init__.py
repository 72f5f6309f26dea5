"""What Dagster sees of Darpan. No other package imports Dagster."""
