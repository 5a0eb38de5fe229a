"""A document's few kinds of block, written once and shown as text or as HTML."""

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


Block: TypeAlias = Heading | Paragraph | Table


def as_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_text, blocks))


def as_html(blocks: Sequence[Block]) -> str:
    # Notebooks would otherwise typeset text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, blocks))}</div>'


def _text(block: Block) -> str:
    if isinstance(block, Heading):
        return _printable(block.text)
    if isinstance(block, Paragraph):
        return textwrap.fill(_printable(f"{block.lead} {block.text}".strip()), 88)
    lines = [[_printable(cell) for cell in line] for line in (block.header, *block.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = [">" if i in block.numeric else "<" for i in range(len(widths))]
    pattern = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(f"  {pattern.format(*line)}".rstrip() for line in lines)


def _printable(text: str) -> str:
    """A label must not move a terminal's cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h4>{escape(block.text)}</h4>"
    if isinstance(block, Paragraph):
        lead = f"<strong>{escape(block.lead)}</strong> " if block.lead else ""
        return f'<p data-mood="{escape(block.mood)}">{lead}{escape(block.text)}</p>'

    def line(cells: Sequence[str], tag: str) -> str:
        sides = ["right" if i in block.numeric else "left" for i in range(len(cells))]
        return "".join(
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in block.rows)
    return f"<table><thead><tr>{line(block.header, 'th')}</tr></thead><tbody>{body}</tbody></table>"
