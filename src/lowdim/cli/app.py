"""The commands, and how any of them ends."""

import atexit
import gc
import io
import signal
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer

import lowdim
from lowdim.cli.compare import compare
from lowdim.cli.embed import embed
from lowdim.cli.explain import explain
from lowdim.cli.score import score
from lowdim.cli.transform import transform
from lowdim.cli.update import update
from lowdim.cli.warmup import warmup
from lowdim.core.errors import LowdimError, LowdimWarning, ParameterError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in embed, transform, update, score, compare, explain:
    app.command(no_args_is_help=True)(_command)
app.command()(warmup)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lowdim {lowdim.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Turn high-dimensional data into a few faithful coordinates."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command.

    It exits with 0, with 1 for a fault in a file, 2 for one in the command, and 130 on Ctrl-C.
    """
    atexit.register(gc.freeze)  # collecting the libraries' objects would take half a second
    if isinstance(sys.stdout, io.TextIOWrapper):  # a table's words may be beyond its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    # Leaving by an exception removes the drafts of the outputs.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]  # respect nohup
    for stop in stops:
        signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(action="default", category=LowdimWarning):
            warnings.showwarning = _show_warning
            app(arguments, prog_name="lowdim")
    except LowdimError as error:
        _fail(str(error), 2 if isinstance(error, ParameterError) else 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1)
    except MemoryError as error:
        _fail(f"There is not enough memory. {error}", 1)
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print("Warning:", *str(message).split(), file=sys.stderr)


def _fail(message: str, code: int) -> NoReturn:
    print("Error:", message.strip(), file=sys.stderr)
    sys.exit(code)
