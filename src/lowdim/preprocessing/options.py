"""The choices in preparing a table. Nothing numeric is imported, so the help can use them."""

from typing import Literal

DecimalMark = Literal[".", ","]
Missing = Literal["error", "drop", "median"]
Scale = Literal["none", "standard", "robust"]
