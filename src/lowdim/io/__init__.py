"""Tables on disk: reading them, choosing their columns, and writing their maps."""
