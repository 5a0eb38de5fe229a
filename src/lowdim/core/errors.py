"""The errors and the warning that lowdim raises."""

import inspect
import warnings


class LowdimError(ValueError):
    """The base of lowdim's errors: a mistake that the caller can mend, named in the message."""


class InputError(LowdimError):
    """The data cannot be embedded as they are.

    It is a `ValueError`. The message names the cause, and the row and column if there is one.

    Examples
    --------
    >>> import lowdim
    >>> try:
    ...     lowdim.neighbor_graph([[0.0], [float("inf")]])
    ... except lowdim.InputError as error:
    ...     print(error)
    X holds infinity at row 1, column 0. Drop or fill it first.
    """


class ParameterError(LowdimError, TypeError):
    """An argument has the wrong type or value.

    It is both a `ValueError` and a `TypeError`. The message names the argument.

    Examples
    --------
    >>> import lowdim
    >>> try:
    ...     lowdim.neighbor_graph([[0.0], [1.0]], n_neighbors=0)
    ... except lowdim.ParameterError as error:
    ...     print(error)
    n_neighbors must be a whole number of at least 1; got 0.
    """


class LowdimWarning(UserWarning):
    """The result is valid, but not quite what was asked for or expected.

    It is a `UserWarning`, which the `warnings` module can silence or turn into an error.

    Examples
    --------
    >>> import warnings
    >>> import lowdim
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", lowdim.LowdimWarning)
    ...     graph = lowdim.neighbor_graph([[0.0], [1.0], [3.0]], n_neighbors=5)
    >>> print(caught[0].message)
    n_neighbors=5 was lowered to 2, as there are no more rows.
    """


def warn(message: str) -> None:
    """Issue a LowdimWarning that points at the caller's own code."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("lowdim.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LowdimWarning, stacklevel=level)
