"""The choices of --missing and --scale. Nothing numeric is imported, so the help can use them."""

from typing import Literal

Missing = Literal["error", "drop", "median"]


Scale = Literal["none", "standard", "robust"]
