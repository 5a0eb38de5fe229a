"""A report inside a notebook's cell."""

from dataclasses import dataclass
from html import escape
from typing import Any

from lowdim.evaluation.report.page import Page

# A notebook's file holds its outputs, and must stay quick to save and to open.
INLINE_POINTS, _FEATURE_BYTES = 50_000, 2_000_000


@dataclass(frozen=True, repr=False)
class InlineReport:
    """A page in a frame, which keeps its script and style apart from the notebook's."""

    page: str

    @classmethod
    def build(cls, page: Page, columns: Any, title: str, max_points: int) -> "InlineReport":
        return cls(page.text(columns, title, max_points, _FEATURE_BYTES))

    def __repr__(self) -> str:
        return "<A lowdim report, which shows in a notebook>"

    def _repr_html_(self) -> str:
        return (
            '<iframe title="lowdim report" sandbox="allow-scripts allow-downloads" '
            'style="width:100%;height:680px;border:1px solid #dde1e5;box-sizing:border-box" '
            f'srcdoc="{escape(self.page)}"></iframe>'
        )

    def with_text(self, html: str) -> str:
        """The frame, and under it a fold of text, for viewers that drop frames or run no script."""
        return f"{self._repr_html_()}<details><summary>The scores as text</summary>{html}</details>"
