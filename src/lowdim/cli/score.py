"""lowdim score: what a map keeps of its table."""

from pathlib import Path
from typing import Annotated

import typer

from lowdim.cli import judging
from lowdim.cli.inputs import InputPath, Inputs, with_inputs
from lowdim.cli.summary import describe, say
from lowdim.core.errors import InputError, ParameterError
from lowdim.core.text import counted, listed


@with_inputs
def score(
    inputs: Inputs,
    path: InputPath,
    embedding: Annotated[
        str, typer.Argument(metavar="EMBEDDING", help="Its map, from lowdim or any other program.")
    ],
    coordinates: Annotated[
        str | None,
        typer.Option(metavar="COLS", help="The map's columns, or its entry in an .h5ad's obsm."),
    ] = None,
    neighbors: judging.Neighbors = None,
    sample: judging.Sample = None,
    report: judging.ReportPath = None,
    as_json: judging.AsJson = False,
) -> None:
    """Say what a map keeps of a table. The table is prepared as embed prepares it."""
    from lowdim.core.atomic import staged
    from lowdim.io.coordinates import read_coordinates

    if path == embedding == "-":
        raise ParameterError("Only one of INPUT and EMBEDDING can come from the pipe.")
    with staged([report], [path, embedding, inputs.labels]) as outputs:
        prepared = inputs.prepare(path)
        describe(inputs, prepared)
        with inputs.execution_context():
            names, Y = read_coordinates(embedding, coordinates, prepared.data)
        prepared, Y = judging.placed_only(inputs, prepared, Y[prepared.kept])
        if len(Y) < 2:
            raise InputError(f"{embedding} places {counted(len(Y), 'row')}; a score needs 2.")
        say(inputs, "Map", f"{counted(len(Y), 'row')} of {embedding}: {listed(names)}")
        options = judging.scoring(inputs, neighbors, sample)
        result = judging.evaluated(prepared, Y, options)
        if report is not None:
            title = f"{Path(embedding).name}, a map of {Path(prepared.data.name).name}"
            judging.write_report(outputs[report], result, prepared, title)
    if report is not None:
        say(inputs, "Wrote", report)
    judging.show(result, as_json)
