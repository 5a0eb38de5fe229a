"""Times in nanoseconds. Python's own end at microseconds, so Arrow needs pandas to list these."""

import datetime
import re
from typing import Any

import pyarrow as pa

from lowdim.preprocessing.block import Column


def listable(column: Column) -> Column:
    """The column, wrapped so that its `tolist` works if it counts nanoseconds."""
    if getattr(column.type, "unit", None) != "ns":
        return column
    return pa.ExtensionArray.from_storage(_Nanoseconds(column.type), column)


def as_stored(column: Column) -> Column:
    """An Arrow column with the type that its file gave it."""
    return column.storage if isinstance(column.type, _Nanoseconds) else column


class _Time(pa.ExtensionScalar):  # type: ignore[misc]
    """A cell that becomes a Python time if that is exact, and else text with all nine digits."""

    def as_py(self, **options: Any) -> Any:
        if self.value is None:
            return None
        whole, rest = divmod(self.value.value, 1000)
        time = pa.scalar(whole, self.type.in_microseconds).as_py()
        if not rest:
            return time
        fraction = time.microseconds if isinstance(time, datetime.timedelta) else time.microsecond
        return re.sub(r"(:\d\d:\d\d)(\.\d+)?", rf"\1.{fraction:06}{rest:03}", str(time), count=1)


class _Nanoseconds(pa.ExtensionType):  # type: ignore[misc]
    """The type of a timestamp, a time of day or a duration in nanoseconds."""

    def __init__(self, stored: Any) -> None:
        if pa.types.is_timestamp(stored):
            self.in_microseconds = pa.timestamp("us", stored.tz)
        else:
            self.in_microseconds = (pa.time64 if pa.types.is_time(stored) else pa.duration)("us")
        super().__init__(stored, "lowdim.nanoseconds")

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, stored: Any, serialized: bytes) -> "_Nanoseconds":
        return cls(stored)

    def __arrow_ext_scalar_class__(self) -> type:
        return _Time
