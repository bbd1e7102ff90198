"""Stored runs as tables, and the files that people read."""
