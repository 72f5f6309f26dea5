"""Spark, files and memory: what every stage runs on."""
