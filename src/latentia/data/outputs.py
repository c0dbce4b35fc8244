"""Write files so that a failed or interrupted run leaves what was there before."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from latentia.errors import InputError, listing

_FIGURE_FORMATS = ("png", "svg", "pdf")


def figure_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for."""
    form = Path(path).suffix[1:].lower()
    if form not in _FIGURE_FORMATS:
        raise InputError(
            f"The name {os.fspath(path)!r} must end in one of {listing(_FIGURE_FORMATS)}."
        )
    return form


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` once the block has succeeded."""
    target = Path(path)
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {str(target)!r}: {error.strerror}. Close it if it is open, or choose"
            " another place."
        ) from error
