"""The `lowdim` command. Nothing here is numeric."""

from lowdim.cli.app import main

__all__ = ["main"]
