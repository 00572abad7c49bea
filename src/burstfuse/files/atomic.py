"""Writing a file so that it appears whole or not at all."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

from burstfuse.core.errors import BurstError


def _temporary_name(path: Path, token: str) -> str:
    return f".burstfuse-{zlib.crc32(os.fsencode(path.name)):08x}-{token}.part"


def remove_leftovers(path: Path) -> None:
    """Delete what a process that was killed had written towards `path`."""
    for leftover in path.parent.glob(_temporary_name(path, "*")):
        with suppress(OSError):
            leftover.unlink()


@contextmanager
def _temporary_beside(path: Path, folder: Path) -> Iterator[Path]:
    temporary = folder / _temporary_name(path, token_hex(4))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise BurstError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space, or choose another place."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    with _temporary_beside(path, path.parent) as temporary:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # a full disk may only show now
        temporary.replace(path)


def check_writable(path: Path, *, force: bool) -> None:
    """Find out now, rather than after a long computation, whether `path` may be written."""
    existing = next(folder for folder in path.absolute().parents if os.path.exists(folder))  # the rest is made later
    with _temporary_beside(path, existing):
        if path.is_dir():
            raise BurstError(f"{path}: is a folder. Give the name of a file.")
        if path.exists() and not force:
            raise BurstError(f"{path}: exists already. Choose another name, or pass --force to replace it.")
