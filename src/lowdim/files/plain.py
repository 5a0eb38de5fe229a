"""The fast path for large text tables: lines of plain numbers, straight into rows of a matrix.

It accepts only what it reads exactly as the row reader does, and leaves other lines to that.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from lowdim.core.kernels import inlined, inlined_exactly, kernel
from lowdim.core.types import Array

PLAIN, ODD, BROKEN = 0, 1, 2  # a broken line's row may not end where the line does
_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _NINE, _E = b'\t\n\r "+-09e'
_MOST_DIGITS = 19  # fit in 64 bits
_MOST_POWER = 250  # keeps every partial product clear of overflow and underflow


def _powers_of_ten() -> Array:
    """Each as the sum of two floats."""
    powers = [Fraction(10) ** power for power in range(-_MOST_POWER, _MOST_POWER + 1)]
    return np.array([(float(power), float(power - Fraction(float(power)))) for power in powers])


_POWERS = _powers_of_ten()


@dataclass(frozen=True)
class Lines:
    text: bytes
    starts: Array  # of each line, and the end of the last
    states: Array
    numbers: Array
    spans: Array  # where each carried cell starts and stops

    @classmethod
    def scan(cls, text: bytes, slots: Array, delimiter: str, decimal: str) -> "Lines":
        """A column's slot is its place among the numbers, or -1 minus its place in the spans."""
        text = text if text.endswith(b"\n") else text + b"\n"
        codes = np.frombuffer(text, np.uint8)
        starts = np.r_[0, np.flatnonzero(codes == _LF) + 1]
        count, numeric = len(starts) - 1, int((slots >= 0).sum())
        states, numbers = np.empty(count, np.int8), np.empty((count, numeric))
        spans = np.zeros((count, len(slots) - numeric, 2), np.int64)
        _scan(codes, starts, slots, ord(delimiter), ord(decimal), _POWERS, states, numbers, spans)
        return cls(text, starts, states, numbers, spans)

    def line(self, i: int) -> bytes:
        return self.text[self.starts[i] : self.starts[i + 1]]

    def cells(self, slot: int, encoding: str) -> Array:
        texts = [self.text[a:b].decode(encoding) for a, b in self.spans[:, slot].tolist()]
        return np.array([t[1:-1].replace('""', '"') if t[:1] == '"' else t for t in texts], object)


@kernel
def _scan(
    text: Array,
    starts: Array,
    slots: Array,
    delimiter: int,
    point: int,
    powers: Array,
    states: Array,
    numbers: Array,
    spans: Array,
) -> None:
    spaced = delimiter == _SPACE
    for row in range(len(states)):
        at, end, done = starts[row], starts[row + 1] - 1, 0
        if end > at and text[end - 1] == _CR:
            end -= 1
        while at <= end and done < len(slots):
            slot = slots[done]
            while text[at] == _SPACE and (spaced or slot >= 0):
                at += 1
            if slot >= 0:
                quoted = text[at] == _QUOTE and (at == 0 or spaced or text[at - 1] != _SPACE)
                stop, numbers[row, slot] = _number(text, at + quoted, point, powers)
                if quoted and stop >= 0:
                    stop = stop + 1 if text[stop] == _QUOTE else -1
            else:
                stop = _text(text, at, end, delimiter)
                spans[row, -1 - slot, 0], spans[row, -1 - slot, 1] = at, max(stop, at)
            if stop < 0 or (stop < end and text[stop] != delimiter):
                break
            at, done = stop + 1, done + 1
        is_plain = done == len(slots) and at >= end
        states[row] = PLAIN if is_plain else _oddness(text, starts[row], end)


@inlined
def _text(text: Array, at: int, end: int, delimiter: int) -> int:
    """Where a cell of text stops, or -1."""
    quoted, start = text[at] == _QUOTE, at
    at += quoted
    while at < end and text[at] != _CR and (text[at] != _TAB or delimiter != _SPACE):
        if quoted and text[at] == _QUOTE:
            if text[at + 1] != _QUOTE:
                return at + 1
            at += 1
        elif not quoted and text[at] == delimiter:
            break
        at += 1
    return -1 if quoted or (delimiter == _SPACE and at == start) else at


@inlined
def _oddness(text: Array, start: int, end: int) -> int:
    quotes = 0
    for at in range(start, end):
        if text[at] == _CR:
            return BROKEN
        quotes += text[at] == _QUOTE
    return BROKEN if quotes % 2 else ODD


@inlined_exactly
def _number(text: Array, at: int, point: int, powers: Array) -> tuple[int, float]:
    """Where a number stops, or -1, and its value. A line feed always follows, and stops it."""
    negative = text[at] == _MINUS
    at += negative
    whole, digits, start, mark = np.uint64(0), 0, at, -1
    while True:
        code = text[np.uint64(at)]  # a signed index costs a test for wrapping
        if _ZERO <= code <= _NINE:
            digits += (digits > 0) | (code != _ZERO)
            whole = whole * np.uint64(10) + np.uint64(code - _ZERO)
        elif code == point and mark < 0:
            mark = at
        else:
            break
        at += 1
    is_valid = at - start > (mark >= 0) and digits <= _MOST_DIGITS
    power = mark + 1 - at if mark >= 0 else 0
    if text[at] | 32 == _E:
        sign = -1 if text[at + 1] == _MINUS else 1
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        exponent, start = 0, at
        while _ZERO <= text[at] <= _NINE and at < start + 4:
            exponent, at = 10 * exponent + text[at] - _ZERO, at + 1
        is_valid, power = is_valid and at > start, power + sign * exponent
    value = np.nan
    if is_valid and digits <= 15 and -22 <= power <= 0:
        value = float(whole) / powers[_MOST_POWER - power, 0]  # both exact, so rounded once
    elif is_valid and abs(power) <= _MOST_POWER:
        value = _product(whole, powers[_MOST_POWER + power, 0], powers[_MOST_POWER + power, 1])
    return (at if value == value else -1), (-value if negative else value)


@inlined_exactly
def _product(whole: np.uint64, high: float, low: float) -> float:
    """whole × (high + low), correctly rounded, or NaN if it lies too near a tie to tell."""
    upper = float(whole)
    lower = float(np.int64(whole - np.uint64(upper)))
    rough = upper * high
    # Dekker's product: halves of 26 bits multiply exactly, which gives the error of `rough`.
    a, b = upper * (2.0**27 + 1), high * (2.0**27 + 1)
    a, b = a - (a - upper), b - (b - high)
    error = ((a * b - rough) + a * (high - b) + (upper - a) * b) + (upper - a) * (high - b)
    error += upper * low + lower * high
    doubt = rough * 2.0**-95
    value = rough + (error + doubt)
    return value if value == rough + (error - doubt) else np.nan
