"""What was read, in a few lines on standard error."""

import sys
from collections.abc import Sequence

from lowdim.cli.inputs import Inputs, Prepared


def say(inputs: Inputs, heading: str, text: str) -> None:
    if not inputs.quiet:
        print(f"{heading:<9}{text}", file=sys.stderr)


def say_read(inputs: Inputs, n_rows: int, name: str, remarks: Sequence[str]) -> None:
    from lowdim.files.table import counted

    how = f" ({', '.join(remarks)})" if remarks else ""
    say(inputs, "Read", f"{counted(n_rows, 'row')} of {name}{how}")


def describe(inputs: Inputs, prepared: Prepared) -> None:
    from lowdim.files.preparation import count_gaps
    from lowdim.files.table import counted, listed

    data = prepared.data
    say_read(inputs, len(data.table), data.name, data.remarks)
    say(inputs, "Embedded", f"{counted(len(data.embedded), 'column')}: {listed(data.embedded, 12)}")
    groups: dict[str, list[str]] = {}
    for name, reason in data.reasons.items():
        groups.setdefault(reason, []).append(name)
    carried = [f"{listed(names, 12)} ({reason})" for reason, names in groups.items()]
    say(inputs, "Carried", "; ".join(carried) or "no columns")
    if data.table.gap:
        done = f"{counted(count_gaps(data.table), 'cell')} filled with the column's median"
        if inputs.missing == "drop":
            done = f"{counted(int((~prepared.kept).sum()), 'row')} left without coordinates"
        say(inputs, "Missing", f"{done}; first, {data.table.gap}")
    steps = [f"{inputs.scale} scale"] * (inputs.scale != "none")
    if inputs.pca:
        steps.append(counted(inputs.pca, "principal component"))
    if steps:
        say(inputs, "Prepared", ", then ".join(steps))
