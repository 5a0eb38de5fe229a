"""A document's few kinds of node, written once and shown as text or as HTML."""

import textwrap
from collections.abc import Container, Sequence
from html import escape
from typing import NamedTuple, TypeAlias
from unicodedata import category

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of Persian and of emoji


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


def as_text(nodes: Sequence[Node]) -> str:
    return "\n\n".join(map(_text, nodes))


def as_html(nodes: Sequence[Node]) -> str:
    # Notebooks would otherwise typeset text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, nodes))}</div>'


def printable(text: str) -> str:
    """The text with control characters escaped, as they move a cursor or spoil an SVG file."""
    return "".join(
        c if c.isprintable() or category(c) == "Zs" or c in _JOINERS else repr(c)[1:-1]
        for c in text
    )


def _text(node: Node) -> str:
    if isinstance(node, Heading):
        return printable(node.text)
    if isinstance(node, Paragraph):
        return textwrap.fill(printable(f"{node.lead} {node.text}".strip()), 88)
    lines = [[printable(cell) for cell in line] for line in (node.header, *node.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = [">" if i in node.numeric else "<" for i in range(len(widths))]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(f"  {pattern.format(*line)}".rstrip() for line in lines)


def _html(node: Node) -> str:
    if isinstance(node, Heading):
        return f"<h4>{escape(node.text)}</h4>"
    if isinstance(node, Paragraph):
        lead = f"<strong>{escape(node.lead)}</strong> " if node.lead else ""
        return f'<p data-mood="{escape(node.mood)}">{lead}{escape(node.text)}</p>'

    def wrap(cells: Sequence[str], tag: str) -> str:
        sides = ["right" if i in node.numeric else "left" for i in range(len(cells))]
        return "".join(
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )

    body = "".join(f"<tr>{wrap(row, 'td')}</tr>" for row in node.rows)
    return f"<table><thead><tr>{wrap(node.header, 'th')}</tr></thead><tbody>{body}</tbody></table>"
