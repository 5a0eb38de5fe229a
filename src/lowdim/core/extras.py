"""Libraries that come with an extra, and are loaded when first needed."""

from importlib import import_module
from typing import Any

from lowdim.core.errors import LowdimError


def optional(module: str, extra: str, user: str = "This format") -> Any:
    """Import a module, or say which extra installs it. `user` is the feature that needs it."""
    try:
        return import_module(module)
    except ImportError:
        raise LowdimError(
            f"{user} needs {module.partition('.')[0]}: pip install 'lowdim[{extra}]'"
        ) from None
