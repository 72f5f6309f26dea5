"""Parse each side's file, outside the engine, into Parquet of clean text."""
