"""Errors, validation and small helpers. Nothing here compiles or starts a thread."""
