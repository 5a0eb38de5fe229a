"""What a column's name says about it, and matching names as people retype them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from lowdim.core.errors import InputError
from lowdim.core.text import listed

Hint = Literal[
    "identifier", "code", "thing", "kind", "label", "date", "calendar", "time", "rank", "total"
]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+|#")
_LONGEST_NAME = 200  # characters that are looked at; a longer name is a sentence
_THINGS = (
    "account|animal|batch|block|brood|case|client|cust|customer|employee|family|firm|household"
    "|individual|invoice|item|litter|location|obs|observation|order|participant|patient|person"
    "|plant|plot|product|quadrat|record|rep|replicate|respondent|row|run|sample|serial|site"
    "|specimen|station|store|student|subj|subject|ticket|transect|trial|user"
)
# The first pattern that matches all of a name's words, with spaces between them, gives its hint.
_HINTS: dict[Hint, re.Pattern[str]] = {
    "identifier": re.compile(
        rf"(.* )?(id|uid|uuid|guid)|id .*|idx|index|unnamed 0|row ?names?|row n"
        rf"|({_THINGS}) ?(id|no|nr|num|number|#|key|index|idx)"
        r"|(.* )?(zip|zip ?code|post ?code|postal( code)?|plz|fips|ssn|isbn|sku|barcode|phone)"
    ),
    "label": re.compile(r"(class |true )?labels?|target|class|cluster|leiden|louvain"),
    "rank": re.compile(r"(.* )?(rank|ranks|ranking|place|position|priority)( .*)?"),
    "total": re.compile(r"(.* )?(total|totals|tot|sum|summe|gesamt|mean|average|avg)( .*)?"),
    "date": re.compile(r"(?!.*to date)(.* )?(date|datum|datetime|timestamp|dob|birthday)( .*)?"),
    "calendar": re.compile(r"year|yr|month|day|week|quarter"),
    "time": re.compile(r"(.* )?(time|year|yr|day|at|on|created|updated|start|end|when)( .*)?"),
    "code": re.compile(r"(.* )?(code|key|no|nr|num|number|ref|#)"),
    "thing": re.compile(_THINGS),
    "kind": re.compile(
        r"(.* )?(type|kind|category|region|race|ethnicity|occupation|religion|brand|colou?r"
        r"|department|country|state|county|district|industry|sector)"
    ),
}


def words(name: str) -> list[str]:
    """A name's words and numbers in lower case: OrderNo2 gives order, no and 2."""
    return [word.casefold() for word in _WORD.findall(name[:_LONGEST_NAME])]


def hint_of(name: str) -> Hint | None:
    """What a name suggests that its column holds, if anything but a quantity."""
    text = " ".join(words(name))
    return next((hint for hint, pattern in _HINTS.items() if pattern.fullmatch(text)), None)


def matched(needed: Sequence[str], names: Sequence[str], owner: str) -> list[str]:
    """The name that a table has for each needed column, in any letter case or spacing."""
    exact = {*needed} & {*names}
    if len(exact) == len(needed):
        return list(needed)
    others = [name for name in names if name not in exact]
    wanted = Counter(_folded(name) for name in needed if name not in exact)
    offered = Counter(map(_folded, others))
    own = {key: name for name in others if offered[key := _folded(name)] == wanted[key] == 1}
    if absent := [name for name in needed if name not in exact and _folded(name) not in own]:
        raise InputError(f"{owner} lacks columns that the model needs: {listed(absent)}.")
    return [name if name in exact else own[_folded(name)] for name in needed]


def _folded(name: str) -> str:
    return re.sub(r"[\s_.]", "", name).casefold()
