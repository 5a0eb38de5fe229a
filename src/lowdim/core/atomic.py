"""Atomic output: paths are checked before the work, and replaced only when all are written."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lowdim.core.errors import LowdimError, ParameterError


@dataclass(frozen=True)
class Output:
    """One output file, and the temporary draft that is written in its place."""

    path: str  # as the user gave it; "-" is standard output
    target: Path | None  # None for a pipe or a device, which cannot be replaced
    draft: Path
    afterwards: ExitStack  # closed once all outputs are published, or once that has failed

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield the file to write in the output's place."""
        with _naming(self.path):
            yield self.draft
            with self.draft.open("rb+") as stream:
                os.fsync(stream.fileno())  # some file systems tell only now that they are full

    def publish(self) -> None:
        """Rename the draft over the target, or copy it into the pipe or device."""
        with _naming(self.path):
            if self.target is not None:
                if self.target.exists():
                    shutil.copymode(self.target, self.draft)
                self.draft.replace(self.target)
                return
            sink = sys.stdout.fileno() if self.path in _STANDARD_OUTPUT else self.path
            with self.draft.open("rb") as whole, open(sink, "wb", closefd=sink == self.path) as out:
                shutil.copyfileobj(whole, out)


_STANDARD_OUTPUT = ("-", "/dev/stdout")


@contextmanager
def staged(
    paths: Sequence[str | None], inputs: Sequence[str | None]
) -> Iterator[dict[str, Output]]:
    """Yield an Output for each path, and publish them all if the block ends well."""
    with ExitStack() as cleanup:
        outputs: dict[str, Output] = {}
        for path in [path for path in paths if path is not None]:
            with _naming(path):
                target = _target(path, [name for name in inputs if name is not None])
                if path in outputs or (target and target in [o.target for o in outputs.values()]):
                    raise ParameterError(f"{path} is named for two outputs.")
                folder = target.parent if target else cleanup.enter_context(TemporaryDirectory())
                draft = Path(folder, f".lowdim-{secrets.token_hex(6)}.part")
                cleanup.callback(draft.unlink, missing_ok=True)
                draft.touch(exist_ok=False)
            outputs[path] = Output(path, target, draft, cleanup)
        yield outputs
        for output in outputs.values():
            output.publish()


def is_stream(path: str) -> bool:
    """Whether a path is standard output, a pipe or a device."""
    return path in _STANDARD_OUTPUT or Path(path).is_fifo() or Path(path).is_char_device()


def _target(path: str, inputs: list[str]) -> Path | None:
    """The file that a path resolves to, or None for a stream. It must be writable, and no input."""
    if is_stream(path):
        return None
    target = Path(os.path.realpath(path))  # so a link goes on pointing at the output
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder")
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, f"there is no folder {Path(path).parent}")
    for name in inputs:
        if os.path.isdir(name) and name != "-" and target.is_relative_to(os.path.realpath(name)):
            raise ParameterError(f"{path} is inside the input folder. Write it elsewhere.")
    if target.exists():
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        for name in inputs:
            with suppress(OSError):  # the reader reports an absent input
                read = os.fstat(sys.stdin.fileno()) if name == "-" else os.stat(name)
                if os.path.samestat(read, target.stat()):
                    raise ParameterError(f"{path} is an input. Write to another file.")
    return target


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Turn an OSError into a LowdimError that names the output."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LowdimError(f"{path} cannot be written: {error.strerror or error}.") from error
