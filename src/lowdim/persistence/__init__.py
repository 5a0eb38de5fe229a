"""Saved models: the archive, the schema and the migration of earlier formats."""
