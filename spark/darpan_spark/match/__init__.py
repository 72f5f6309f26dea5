"""Find which records belong together, and which have no partner."""
