"""The option --plot."""

from pathlib import Path
from typing import Annotated, Any

import typer

import lowdim
from lowdim.core.errors import ParameterError

PicturePath = Annotated[str | None, typer.Option(metavar="MAP.png", help="Also draw the map.")]
_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg", "webp", "tif", "tiff", "eps")


def picture_format(path: str, option: str = "--plot") -> str:
    """The image format that a file's name asks for."""
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in _PICTURES:
        raise ParameterError(f"{option} {path} must end in one of .{', .'.join(_PICTURES)}.")
    return suffix


def headless_plot() -> Any:
    """`lowdim.plot`, set to draw without a window."""
    import matplotlib

    matplotlib.use("agg")
    return lowdim.plot
