"""The `lowdim` command. Nothing here is numeric."""
