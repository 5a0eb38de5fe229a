"""The errors and the warning that lowdim raises."""

import inspect
import warnings


class LowdimError(ValueError):
    """A mistake that the caller can mend. The message names its cause."""


class InputError(LowdimError):
    """The data cannot be embedded as it is."""


class ParameterError(LowdimError, TypeError):
    """An argument has the wrong type or value."""


class LowdimWarning(UserWarning):
    """The result is valid, but not quite what was asked for or expected."""


def warn(message: str) -> None:
    """Issue a LowdimWarning that points at the caller's own code."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("lowdim.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LowdimWarning, stacklevel=level)
