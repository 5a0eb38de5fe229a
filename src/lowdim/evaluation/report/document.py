"""A document's few kinds of passage, written once and shown as text or as HTML."""

import textwrap
from collections.abc import Container, Sequence
from html import escape
from typing import NamedTuple, TypeAlias


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    lead: str = ""  # an opening sentence in bold
    mood: str = ""  # a verdict, which the report shows as a mark


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Container[int] = range(1, 100)  # the columns that are aligned to the right


Node: TypeAlias = Heading | Paragraph | Table


def as_text(passages: Sequence[Node]) -> str:
    return "\n\n".join(map(_text, passages))


def as_html(passages: Sequence[Node]) -> str:
    # Notebooks would otherwise typeset text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, passages))}</div>'


def _text(passage: Node) -> str:
    if isinstance(passage, Heading):
        return _printable(passage.text)
    if isinstance(passage, Paragraph):
        return textwrap.fill(_printable(f"{passage.lead} {passage.text}".strip()), 88)
    lines = [[_printable(cell) for cell in line] for line in (passage.header, *passage.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = [">" if i in passage.numeric else "<" for i in range(len(widths))]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(f"  {pattern.format(*line)}".rstrip() for line in lines)


def _printable(text: str) -> str:
    """A label must not move a terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _html(passage: Node) -> str:
    if isinstance(passage, Heading):
        return f"<h4>{escape(passage.text)}</h4>"
    if isinstance(passage, Paragraph):
        lead = f"<strong>{escape(passage.lead)}</strong> " if passage.lead else ""
        return f'<p data-mood="{escape(passage.mood)}">{lead}{escape(passage.text)}</p>'

    def line(cells: Sequence[str], tag: str) -> str:
        sides = ["right" if i in passage.numeric else "left" for i in range(len(cells))]
        return "".join(
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in passage.rows)
    return (
        f"<table><thead><tr>{line(passage.header, 'th')}</tr></thead><tbody>{body}</tbody></table>"
    )
