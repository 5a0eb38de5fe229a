"""The forms that an evaluation and a comparison share: text, a report, and a notebook's cell."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

from lowdim.evaluation.report.document import Node, as_html, as_text
from lowdim.evaluation.report.page import Page

# Each trades a page's detail against its size and speed. A notebook's own file holds the second.
_MOST_POINTS, _INLINE_POINTS = 2_000_000, 50_000


@dataclass(frozen=True, repr=False)
class InlineReport:
    """A page in a frame, which keeps its script and style apart from the notebook's."""

    page: str
    fallback: str  # HTML, for viewers that drop frames or run no script

    def __repr__(self) -> str:
        return "<A lowdim report, which shows in a notebook>"

    def _repr_html_(self) -> str:
        return (
            '<iframe title="lowdim report" sandbox="allow-scripts allow-downloads" '
            'style="width:100%;height:680px;border:1px solid #dde1e5;box-sizing:border-box" '
            f'srcdoc="{escape(self.page)}"></iframe>'
            f"<details><summary>The scores as text</summary>{self.fallback}</details>"
        )


class Reported(ABC):
    """A result that prints as text, and has a report."""

    _TITLE: ClassVar[str]

    @abstractmethod
    def _document(self) -> list[Node]:
        """What is printed."""

    @abstractmethod
    def _page(self) -> Page:
        """What the report shows."""

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        columns: Any = None,
        title: str | None = None,
        max_points: int = _MOST_POINTS,
    ) -> str | None:
        """Write an interactive report, as one file that works offline.

        Parameters
        ----------
        path : str or path, optional
            The file to write.
        columns : data frame or dict of columns, optional
            Values to show, search, colour by and compare, besides the labels and X's own.
        title : str, optional
            The page's heading.
        max_points : int, default=2_000_000
            With more rows than this, the page holds a sample and says so. More than four maps
            share the points of four.

        Returns
        -------
        str or None
            The page's text if there is no path.
        """
        text = self._text(columns, title, max_points, is_inline=False)
        if path is None:
            return text
        Path(path).write_bytes(text.encode("utf-8", "replace"))
        return None

    def show(
        self, *, columns: Any = None, title: str | None = None, max_points: int = _INLINE_POINTS
    ) -> InlineReport:
        """Show the report in a notebook, as the last line of a cell.

        Parameters
        ----------
        columns, title
            As in `to_html`.
        max_points : int, default=50_000
            With more rows than this, the page holds a sample, since the notebook's file holds it.

        Returns
        -------
        object
            What a notebook displays as the report.
        """
        text = self._text(columns, title, max_points, is_inline=True)
        return InlineReport(text, as_html(self._document()))

    def _text(self, columns: Any, title: str | None, max_points: int, is_inline: bool) -> str:
        from lowdim.evaluation.report.contents import page_text  # scores need none of its imports

        title = self._TITLE if title is None else title
        return page_text(self._page(), columns, title, max_points, is_inline)

    def __repr__(self) -> str:
        return as_text(self._document())

    def _repr_html_(self) -> str:
        return self.show()._repr_html_()
