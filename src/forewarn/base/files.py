"""Writing a file whole or not at all."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from forewarn.base.errors import ForewarnError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft beside `path` to write to, which takes its place only on success."""
    target = Path(path)
    draft = target.parent / f".{secrets.token_hex(4)}.{target.name}"
    try:
        draft.touch()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise ForewarnError(f"Cannot write {target}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(content: object, path: str | os.PathLike[str]) -> None:
    write_text(json.dumps(content, indent=1, ensure_ascii=False, default=str) + "\n", path)
