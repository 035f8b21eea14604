"""Writing a file whole or not at all, and never over an input."""

import glob
import json
import os
import re
import secrets
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from forewarn.base.errors import OptionError

_STORED = re.compile(rb'\{\s*"format":')  # how a model or a pattern file begins
_PAGE = re.compile(rb"\s*<")


class _Job(NamedTuple):
    inputs: list[Path]  # files, folders and globs
    outputs: Sequence[Path]


_jobs: ContextVar[tuple[_Job, ...]] = ContextVar("jobs", default=())
# A model is saved after the call that fitted it has ended, so its tables are remembered here.
_tables_read: deque[Path] = deque(maxlen=100)


@contextmanager
def sparing(inputs: Sequence[Path] = (), outputs: Sequence[Path] = ()) -> Iterator[list[Path]]:
    """Within this block, nothing is written over `inputs` or over any table that is read.

    `outputs` that are known ahead are refused before the work. Yields the growing list of inputs.
    """
    for number, output in enumerate(outputs):
        _refuse_among(output, inputs)
        if any(_is_same(output, other) for other in outputs[:number]):
            raise OptionError(f"Cannot write two results to {output}. Give each a file.")
    job = _Job(list(inputs), outputs)
    token = _jobs.set((*_jobs.get(), job))
    try:
        yield job.inputs
    finally:
        _jobs.reset(token)


def note_input(source: object) -> None:
    """Say that tables are read from this file, folder or glob. Other sources are passed over."""
    if not isinstance(source, str | os.PathLike):
        return
    place = Path(os.path.expanduser(source)).absolute()
    if place not in _tables_read:
        _tables_read.append(place)
    for job in _jobs.get():
        job.inputs.append(place)
        for output in job.outputs:
            _refuse_among(output, [place])


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft beside `path` to write to, which takes its place only on success."""
    target = Path(path)
    for job in _jobs.get():
        _refuse_among(target, job.inputs)
    draft = target.parent / f".{secrets.token_hex(4)}.{target.name}"
    try:
        draft.touch()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OptionError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    """A model or a report, which never takes the place of a table, nor a report of a model."""
    target = Path(path)
    _refuse_among(target, list(_tables_read))
    if text.startswith("<") and not _is_page(target) and _beginning(target):
        raise OptionError(f"Cannot write a report over {target}. End its name in .html.")
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(content: object, path: str | os.PathLike[str]) -> None:
    write_text(json.dumps(content, indent=1, ensure_ascii=False, default=str) + "\n", path)


def _refuse_among(output: Path, places: Iterable[Path]) -> None:
    if not os.path.isfile(output):
        return
    # Reports and models may be kept beside the tables in a folder, and are not read with them.
    may_be_table = not _is_page(output) and not _STORED.match(_beginning(output))
    for place in places:
        if _is_same(output, place):
            raise OptionError(f"Cannot write {output}: it is an input. Name another file.")
        if may_be_table and any(_is_same(output, path) for path in _within(place)):
            raise OptionError(
                f"Cannot write {output}: it is part of the input {place}. Name a file outside it."
            )


def _within(place: Path) -> Iterable[Path | str]:
    return place.rglob("*") if os.path.isdir(place) else glob.iglob(str(place), recursive=True)


def _is_same(path: Path, other: Path | str) -> bool:
    try:
        return os.path.samefile(path, other)
    except OSError:  # one of them does not exist
        return not os.path.exists(path) and os.path.realpath(path) == os.path.realpath(other)


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm") or bool(_PAGE.match(_beginning(path)))


def _beginning(path: Path) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(64)
