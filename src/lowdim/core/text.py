"""Names and counts as messages spell them. Nothing numeric is imported."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun, in the plural if need be."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names joined by commas, with an ellipsis if there are more than `most`."""
    shown = [(name if name.isprintable() else repr(name)) or "(unnamed)" for name in names]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], "...", shown[-1]])


def hint(typed: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest name, after a space, or nothing if none is near."""
    folded = {name.casefold(): name for name in names}
    close = difflib.get_close_matches(typed.casefold(), folded, 1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, with _2, _3 and so on after those that repeat or are taken."""
    names = list(names)
    seen = Counter(taken)
    used, out = {*names, *seen}, []
    if len(used) == len(names) + len(seen):  # as is usual, and a sparse matrix has millions
        return names
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in used:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            used.add(name)
        out.append(name)
    return out
