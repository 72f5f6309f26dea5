"""The application around the engine, by feature."""
