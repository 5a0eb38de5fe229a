"""lowdim embed: a table in, a map out."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from lowdim.cli.estimators import METHODS, make_estimator
from lowdim.cli.inputs import InputPath, Inputs, Prepared, with_inputs
from lowdim.cli.summary import describe, say
from lowdim.core.errors import ParameterError

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg", "webp", "tif", "tiff", "eps")


@with_inputs
def embed(
    inputs: Inputs,
    path: InputPath,
    out: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="The map, as .csv, .tsv, .parquet, .xlsx, .npy or .h5ad. - writes CSV to a pipe.",
        ),
    ],
    method: Annotated[str, typer.Option(metavar="NAME", help=", ".join(METHODS) + ".")] = "umap",
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A parameter of the method. Repeat it for more."),
    ] = None,
    plot: Annotated[str | None, typer.Option(metavar="MAP.png", help="Also draw the map.")] = None,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Put no ' before formulas in CSV or TSV.")
    ] = False,
) -> None:
    """Map the rows of a table. OUT gets the carried columns and dim1, dim2, ... for each row."""
    from lowdim.files.outputs import staged
    from lowdim.files.writing import Format, Mapped

    method = method.lower()
    form = Format.of(out, verbatim)
    picture = None if plot is None else _picture_format(plot)
    model = make_estimator(method, param or [], inputs)
    with staged([out, plot], [path, inputs.labels]) as outputs:
        prepared = inputs.prepare(path)
        data = prepared.data
        describe(inputs, prepared)
        form.check(data.table)
        start = time.perf_counter()
        Y = model.fit_transform(prepared.X)
        say(inputs, "Fitted", f"{METHODS[method]} in {time.perf_counter() - start:.1f} s")
        mapped = Mapped.of(data.table, prepared.kept, Y)
        with outputs[out].writing() as file:
            form.write(file, [mapped], method, data.embedded, data.anndata)
        if plot is not None:
            with outputs[plot].writing() as file:
                _draw(Y, prepared, METHODS[method]).savefig(file, format=picture, dpi=150)
    written = "standard output" if out == "-" else out
    if form.suffix == ".npy" and data.reasons:
        written += " (coordinates only)"
    say(inputs, "Wrote", written if plot is None else f"{written} and {plot}")


def _picture_format(path: str) -> str:
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in _PICTURES:
        raise ParameterError(f"--plot {path} must end in one of .{', .'.join(_PICTURES)}.")
    return suffix


def _draw(Y: Any, prepared: Prepared, method: str) -> Any:
    import matplotlib

    matplotlib.use("agg")  # a file needs no window
    from lowdim.plot import scatter

    title = f"{method} of {Path(prepared.data.name).name}"
    return scatter(Y, color=prepared.labels, title=title).figure
