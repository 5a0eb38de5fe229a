"""A fitted TableEncoder under its declared schema, and back."""

from typing import Any, get_args

from lowdim.core.fields import (
    POSITIVE,
    Floats,
    Maybe,
    Number,
    Plain,
    Schema,
    Sizes,
    State,
    Word,
    checked,
    require,
)
from lowdim.preprocessing.coding import Coding
from lowdim.preprocessing.encoder import TableEncoder
from lowdim.preprocessing.levels import Levels
from lowdim.preprocessing.options import Missing, Scale
from lowdim.preprocessing.preparation import Preparation
from lowdim.preprocessing.projection import PrincipalAxes
from lowdim.preprocessing.ranges import Ranges
from lowdim.preprocessing.roles.decision import Decision, Role
from lowdim.preprocessing.scaling import Scaling

TABLE: Schema = {
    "names": Plain(tuple),
    "embedded": Plain(tuple),
    "named": Plain(bool),
    "parameters": Maybe(Plain(dict)),
    "decisions": Plain(list),
    "levels": Maybe(Plain(list)),
    "sentinels": Maybe(Plain(list)),
    "missing": Word(get_args(Missing)),
    "medians": Maybe(Floats(("embedded",))),
    "donors": Maybe(Floats(("donors", "embedded"), with_nan=True)),
    "of_amounts": Maybe(Plain(bool)),
    "scale": Word(get_args(Scale)),
    "scale_reason": Maybe(Plain(str)),
    "centers": Maybe(Floats(("embedded",))),
    "widths": Maybe(Floats(("embedded",), 0)),
    "spreads": Maybe(Floats(("embedded",), POSITIVE.least)),
    "axes": Maybe(Floats(("columns", "encoded"))),
    "origin": Maybe(Floats(("columns",))),
    "lows": Maybe(Floats(("numeric",))),
    "highs": Maybe(Floats(("numeric",))),
}
_PARAMETERS = ("columns", "exclude", "metric", "random_state")  # which the steps do not show


def export_encoder(encoder: TableEncoder) -> State:
    """All that a file holds of a fitted encoder."""
    steps, given = encoder._steps, encoder.get_params()
    coding, scaling, projection, ranges = (
        steps.coding,
        steps.scaling,
        steps.projection,
        steps.ranges,
    )
    for name in "columns", "exclude":
        if given[name] is not None and not isinstance(given[name], str):
            given[name] = list(map(str, given[name]))
    if not isinstance(given["random_state"], int):
        given["random_state"] = None
    return {
        "names": tuple(encoder.decisions_),
        "embedded": coding.columns,
        "named": steps.named,
        "parameters": {name: given[name] for name in _PARAMETERS},
        "decisions": [[name, *decision] for name, decision in steps.decisions.items()],
        "levels": [[name, v.names, v.scores, v.scale] for name, v in coding.levels.items()],
        "sentinels": [[name, codes] for name, codes in coding.sentinels.items()],
        "missing": steps.missing,
        "medians": steps.medians,
        "donors": steps.donors,
        "of_amounts": steps.is_of_amounts,
        "scale": scaling.scale,
        "scale_reason": scaling.reason,
        "centers": scaling.centers,
        "widths": scaling.widths,
        "spreads": scaling.spreads,
        "axes": projection and projection.axes,
        "origin": projection and projection.origin,
        "lows": ranges and ranges.lows,
        "highs": ranges and ranges.highs,
    }


def import_encoder(saved: Any, sizes: Sizes) -> TableEncoder:
    """The encoder of a document, whose rows must have the estimator's number of "columns"."""
    table = checked(TABLE, saved, sizes)
    names, coding = _texts(table["names"]), _coding(table)
    require({*coding.columns} <= {*names}, "names must hold the embedded columns")
    counts = {
        "embedded": len(coding.columns),
        "numeric": len(coding.numeric),
        "columns" if table["axes"] is None else "encoded": coding.width,
    }
    for size, count in counts.items():
        require(sizes.get(size, count) == count, f"embedded does not fit the {size} arrays")
    for first, second in ("axes", "origin"), ("lows", "highs"):
        require((table[first] is None) == (table[second] is None), f"{first} needs {second}")
    if (widths := table["widths"]) is not None:
        is_sound = table["centers"] is not None and not widths[coding.n_flat :].any()
        require(is_sound, "widths need centers, and are not for categories")
    decisions = {}
    for name, role, is_embedded, reason in table["decisions"]:
        decisions[name] = Decision(role, bool(is_embedded), *_texts([reason]))
        require(role in get_args(Role), "a column's role is not known")
    scales = (table[name] for name in ("centers", "widths", "spreads"))
    steps = Preparation(
        coding,
        table["named"],
        table["missing"],
        table["medians"],
        table["donors"],
        bool(table["of_amounts"]),
        Scaling(table["scale"], table["scale_reason"] or "", *scales),
        None if table["axes"] is None else PrincipalAxes(table["axes"], table["origin"]),
        None if table["lows"] is None else Ranges(table["lows"], table["highs"]),
        decisions,
    )
    return TableEncoder._from_steps(steps, names, **table["parameters"] or {})


def _coding(table: State) -> Coding:
    columns, levels = _texts(table["embedded"]), {}
    require(len({*columns}) == len(columns), "embedded must name each column once")
    for name, words, scores, scale in table["levels"] or ():
        require(name in columns and words, "levels must be those of an embedded column")
        require(scores is None or len(scores) == len(words), "each level must have a score")
        scale = Maybe(Plain(str)).check(scale, {})
        levels[name] = Levels(_texts(words), scores and _numbers(scores), scale)
    sentinels = {name: _numbers(codes) for name, codes in table["sentinels"] or ()}
    coding = Coding(columns, levels, sentinels)
    require({*sentinels} <= {*coding.numeric}, "sentinels must be those of a column of numbers")
    return coding


def _texts(values: Any) -> tuple[str, ...]:
    require(all(isinstance(value, str) for value in values), "names must be text")
    return tuple(values)


def _numbers(values: Any) -> tuple[float, ...]:
    return tuple(Number().check(value, {}) for value in values)
