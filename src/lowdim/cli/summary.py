"""What was read, in a few lines on standard error."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lowdim.cli.inputs import Inputs, Prepared
from lowdim.core.text import counted, listed
from lowdim.methods.registry import METHODS, method_of

if TYPE_CHECKING:
    from lowdim.io.placing import Placing
    from lowdim.io.writers import EmbeddedBlock


def say(inputs: Inputs, heading: str, text: str) -> None:
    """Print one line of the summary, unless --quiet is set."""
    if not inputs.quiet:
        print(f"{heading:<9}{text}", file=sys.stderr)


def say_read(inputs: Inputs, n_rows: int, name: str, remarks: Sequence[str]) -> None:
    """Say how many rows were read, and how the file was understood."""

    how = f" ({', '.join(remarks)})" if remarks else ""
    say(inputs, "Read", f"{counted(n_rows, 'row')} of {name}{how}")


def describe(inputs: Inputs, prepared: Prepared, n_rows: int | None = None) -> None:
    """Say what was read, embedded, carried and prepared.

    If `prepared` is a sample, `n_rows` counts the whole table.
    """
    from lowdim.preprocessing.preparation import count_missing

    data = prepared.data
    say_read(inputs, n_rows or len(data.table), data.name, data.remarks)
    if n_rows and n_rows > len(data.table):
        say(inputs, "Sampled", f"{counted(len(data.table), 'row')}, also for any plot and scores")
    say(inputs, "Embedded", f"{counted(len(data.embedded), 'column')}: {listed(data.embedded, 12)}")
    groups: dict[str, list[str]] = {}
    for name, reason in data.reasons.items():
        groups.setdefault(reason, []).append(name)
    carried = [f"{listed(names, 12)} ({reason})" for reason, names in groups.items()]
    say(inputs, "Carried", "; ".join(carried) or "no columns")
    if data.table.first_missing and not n_rows:
        done = f"{counted(count_missing(data.table), 'cell')} filled with the column's median"
        if inputs.missing == "drop":
            done = f"{counted(int((~prepared.kept).sum()), 'row')} left without coordinates"
        say(inputs, "Missing", f"{done}; first, {data.table.first_missing}")
    steps = [f"{inputs.scale} scale"] * (inputs.scale != "none")
    if inputs.pca:
        steps.append(counted(inputs.pca, "principal component"))
    if steps:
        say(inputs, "Prepared", ", then ".join(steps))


def say_fitted(inputs: Inputs, model: Any, seconds: float, rows: str = "") -> None:
    """Say what was fitted, with the stress that it reached if it minimises one."""
    method = str(method_of(model))
    text = f"{METHODS[method].title}{rows} in {seconds:.1f} s"
    if name := _stress_name(method, model):
        text += f"; {name} {model.stress_:.3g}"
    say(inputs, "Fitted", text)


def _stress_name(method: str, model: Any) -> str | None:
    """Which of the several measures a model's `stress_` is, or None if it minimises none."""
    if method != "mds":
        return {"sammon": "Sammon's stress", "spe": "SPE's stress"}.get(method)
    kind = "metric" if model.metric_mds else "non-metric"
    return f"{kind} stress" if model.normalized_stress_ else f"raw {kind} stress"


def say_scored(inputs: Inputs, evaluation: Any) -> None:
    """Give the summary of the scores, and say where any false gap or stray group lies."""
    from lowdim.evaluation.report.document import printable

    say(inputs, "Scored", evaluation.summary)
    for finding in evaluation._alarms():
        say(inputs, "", printable(finding.detail.partition(". ")[2]))


def watched(inputs: Inputs, rows: "Placing") -> "Iterator[EmbeddedBlock]":
    """Yield the placed blocks, with a running count on a terminal, as their total is unknown."""
    from tqdm import tqdm

    shown = {"disable": inputs.quiet or None, "leave": False, "delay": 0.3}
    with tqdm(desc="Placing", unit=" rows", unit_scale=True, **shown) as count:
        for block in rows:
            count.update(len(block.rows))
            yield block


def say_missing(inputs: Inputs, rows: "Placing") -> None:
    """Say what became of the placed rows' missing values, if they had any."""

    if rows.first_missing:
        done = "filled with the fitted medians"
        if rows.model.preparation.missing == "drop":
            done = f"{counted(rows.n_dropped, 'row')} left without coordinates"
        say(inputs, "Missing", f"{done}; first, {rows.first_missing}")
