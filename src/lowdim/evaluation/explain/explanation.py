"""What sets groups apart, and its forms: text, a notebook cell, records and a frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from lowdim.core.extras import optional
from lowdim.core.text import counted, listed
from lowdim.evaluation.explain.effects import FEWEST_ROWS
from lowdim.evaluation.explain.grouping import SELECTION
from lowdim.evaluation.explain.names import shortened
from lowdim.evaluation.explain.traits import Trait, stated
from lowdim.evaluation.report.document import Heading, Node, Paragraph, Table, as_html, as_text
from lowdim.preprocessing.levels import text_of

FIELDS = ("group", "name", "n_rows", *Trait._fields)  # of each record
_UNCLEAR_SHOWN = 3  # traits of a group that has no clear one
_LONGEST_TEXT = 160  # characters of a typical row
_MEANING = (
    "The effect is Cliff's delta, from -1 to 1: how much more often a row of the group is higher "
    "than another row than it is lower. For shares, that is their difference."
)


class Profile(NamedTuple):
    """What sets one group apart."""

    label: Any
    name: str
    n_rows: int
    n_others: int  # the rows that it is compared with
    traits: list[Trait]  # the clear ones first, by the size of their effect
    named_for: list[Trait]  # none, if no trait is strong and clear enough to give a name
    typical_rows: dict[int, str]  # positions and their texts, if the table has free text


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What sets each group of a table's rows apart, from `lowdim.explain`.

    Print it, or leave it last in a notebook cell. `explanation[label]` is one group's profile.

    Attributes
    ----------
    profiles : list of Profile
        For each group: its `label`, `name`, `n_rows`, `n_others`, `traits`, the traits that it is
        `named_for`, and its `typical_rows` of free text, by position.
    names : dict of str
        Each label's name. No two are alike.
    table : list of dict
        A record for each trait of each group, ready for `polars.DataFrame`.
    against : str
        What each group is compared with, such as "the rest".
    left_out : dict of str
        The columns that were not compared, each with the reason.
    notes : list of str
        Anything else that bears on the numbers.

    Examples
    --------
    >>> import lowdim
    >>> table = {"price": [*range(1, 21), *range(101, 121)]}
    >>> explanation = lowdim.explain(table, 20 * ["a"] + 20 * ["b"])
    >>> trait = explanation["b"].traits[0]
    >>> trait.column, trait.effect, trait.statistic, trait.inside, trait.outside
    ('price', 1.0, 'median', 110.5, 10.5)
    """

    profiles: list[Profile]
    against: str
    left_out: dict[str, str]
    notes: list[str]

    def __getitem__(self, label: Any) -> Profile:
        return {profile.label: profile for profile in self.profiles}[label]

    def __iter__(self) -> Iterator[Profile]:
        return iter(self.profiles)

    @property
    def names(self) -> dict[Any, str]:
        return {profile.label: profile.name for profile in self.profiles}

    @property
    def table(self) -> list[dict[str, Any]]:
        return [
            {"group": profile.label, "name": profile.name, "n_rows": profile.n_rows}
            | trait._asdict()
            for profile in self.profiles
            for trait in profile.traits
        ]

    def to_frame(self) -> Any:
        """Convert to a data frame, with a row for each trait of each group.

        Returns
        -------
        pandas.DataFrame
            The "group", its "name" and "n_rows", and then the fields of the trait.
        """
        return optional("pandas", "pandas", "to_frame").DataFrame(self.table, columns=FIELDS)

    def to_dict(self) -> dict[str, Any]:
        """Convert to plain data, ready for JSON.

        Returns
        -------
        dict
            The "groups", each with the fields of its profile, "against", "left_out" and "notes".
        """
        groups = [
            profile._asdict()
            | {
                "label": profile.label
                if isinstance(profile.label, int)
                else text_of(profile.label),
                "traits": [trait._asdict() for trait in profile.traits],
                "named_for": [trait._asdict() for trait in profile.named_for],
                "typical_rows": [{"row": i, "text": t} for i, t in profile.typical_rows.items()],
            }
            for profile in self.profiles
        ]
        rest = {"against": self.against, "left_out": dict(self.left_out), "notes": list(self.notes)}
        return {"groups": groups, **rest}

    def _document(self) -> list[Node]:
        texts = {t.column for p in self.profiles for t in p.traits if t.kind == "word"}
        nodes = [node for p in self.profiles for node in _nodes(p, self.against, len(texts) > 1)]
        reasons: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            reasons.setdefault(reason, []).append(name)
        unread = "; ".join(f"{listed(names)} ({reason})" for reason, names in reasons.items())
        notes = [_MEANING, *self.notes, *[f"Left out: {unread}."] * bool(unread)]
        return [*nodes, Paragraph(" ".join(notes))]

    def __repr__(self) -> str:
        return as_text(self._document())

    def _repr_html_(self) -> str:
        return as_html(self._document())


def _nodes(profile: Profile, against: str, has_many_texts: bool) -> Iterator[Node]:
    """A group's heading, any doubt about it, its traits and its typical rows."""
    label = text_of(profile.label)
    title = "Selection" if label == SELECTION else f"Group {label}"
    name = f": {profile.name}" if profile.named_for else ""
    yield Heading(f"{title} ({counted(profile.n_rows, 'row')}){name}")
    shown = [trait for trait in profile.traits if trait.is_clear]
    shown += [trait for trait in profile.named_for if trait not in shown]
    if not profile.n_others:
        yield Paragraph("There are no other rows to compare these with.")
    elif not shown:
        shown = profile.traits[:_UNCLEAR_SHOWN]
        is_tiny = min(profile.n_rows, profile.n_others) < FEWEST_ROWS
        doubt = "Too few rows to tell from chance." if is_tiny else "Nothing clearly sets it apart."
        yield Paragraph(doubt + " The largest differences are:" * bool(shown))
    elif not profile.named_for:
        yield Paragraph("It differs only slightly, or only in some of its rows.")
    if shown:
        header = ("", "", "Here", shortened(against[0].upper() + against[1:]), "Effect")
        rows = [
            (
                _subject(t, has_many_texts),
                _statistic(t),
                t.inside_text,
                t.outside_text,
                f"{t.effect:+.2f}",
            )
            for t in shown
        ]
        yield Table(header, rows, numeric=(2, 3, 4))
    if profile.typical_rows:
        texts = (text[: 10 * _LONGEST_TEXT] for text in profile.typical_rows.values())
        texts = (shortened(text, _LONGEST_TEXT) for text in texts)
        yield Table(("Typical rows",), [(text,) for text in texts], numeric=())


def _statistic(trait: Trait) -> str:
    return "quartiles" if trait.statistic == "IQR" else trait.statistic


def _subject(trait: Trait, has_many_texts: bool) -> str:
    """What a line of the table is about."""
    column = shortened(trait.column)
    if trait.kind == "word":
        return f"“{shortened(str(trait.level))}”" + f" in {column}" * has_many_texts
    if trait.kind == "missing":
        return f"{column} is missing"
    if trait.kind == "middle":
        return f"{column} near its median"
    return column if trait.level is None else stated(column, shortened(trait.level), trait.kind)
