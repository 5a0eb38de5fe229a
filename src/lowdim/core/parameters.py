"""Checks of arguments. Each returns a plain Python value, or names the argument in its error."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from lowdim.core.errors import ParameterError


def refuse(name: str, value: Any, expected: str) -> NoReturn:
    """Raise a ParameterError that says what an argument must be."""
    raise ParameterError(f"{name} must be {expected}; got {value!r}.")


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def integer(name: str, value: Any, least: int = 1) -> int:
    """Check a whole number of at least `least`."""
    if not is_integer(value) or value < least:
        refuse(name, value, f"a whole number of at least {least}")
    return int(value)


def number(name: str, value: Any, least: float = 0, most: float = math.inf) -> float:
    """Check a finite number from `least` to `most`."""
    if not _is_finite(value) or not least <= value <= most:
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        refuse(name, value, f"a number {span}")
    return float(value)


def positive(name: str, value: Any, most: float = math.inf) -> float:
    """Check a finite number above 0 and at most `most`."""
    if not _is_finite(value) or not 0 < value <= most:
        limit = "" if most == math.inf else f" and at most {most:g}"
        refuse(name, value, f"a number above 0{limit}")
    return float(value)


def choice(name: str, value: Any, options: Collection[str], otherwise: str = "") -> str:
    """Check a string against its options. `otherwise` describes what else the caller accepts."""
    if not isinstance(value, str) or value not in options:
        listed = ", ".join(map(repr, options))
        refuse(name, value, f"one of {listed}" + (f", or {otherwise}" if otherwise else ""))
    return value


def flag(name: str, value: Any) -> bool:
    """Check a Boolean."""
    if not isinstance(value, bool | np.bool_):
        refuse(name, value, "True or False")
    return bool(value)


def count_or(name: str, value: Any, words: Collection[str | None], least: int = 1) -> Any:
    """Check a whole number, or one of some words, among which may be None."""
    if (value is None or isinstance(value, str)) and value in words:
        return value
    if not is_integer(value) or value < least:
        listed = " or ".join(map(repr, words))
        refuse(name, value, f"a whole number of at least {least}, or {listed}")
    return int(value)


def seed(random_state: Any) -> int:
    """One integer from which all of a fit's random numbers follow."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        source: Any = random_state or np.random  # as in scikit-learn, None is the global state
        return int(source.randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    if not is_integer(random_state) or random_state < 0:
        refuse("random_state", random_state, "a whole number from 0, a NumPy generator or None")
    return int(random_state)


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
