"""Results as people read them: text, notebook cells, and the interactive page."""
