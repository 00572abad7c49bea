"""Writing a file so that it appears whole or not at all, whatever other runs do meanwhile."""

import errno
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from burstfuse.core.errors import BurstError

REMEDIES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space, or choose another place."),
    **dict.fromkeys((errno.EACCES, errno.EPERM), "Close any program that has it open, or choose a place of your own."),
    **dict.fromkeys((errno.EEXIST, errno.ENOTDIR), "A file stands where its folder should be: choose another place."),
    errno.EFBIG: "Choose a disk that allows larger files.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
}


@contextmanager
def replacing(path: Path, *, force: bool = True) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and name it `path` if the block succeeds.

    Without `force`, a file that has taken the name by then stays, and that is an error.
    """
    with _temporary_beside(path, path.parent) as temporary:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())  # a full disk may only show now
        if force:
            temporary.replace(path)
        elif not _publish(temporary, path):
            raise _taken(path)


def check_writable(path: Path, *, force: bool) -> None:
    """Find out now, rather than after a long computation, whether `path` may be written."""
    existing = next(folder for folder in path.absolute().parents if os.path.exists(folder))  # the rest is made later
    with _temporary_beside(path, existing):
        if path.is_dir():
            raise BurstError(f"{path}: is a folder. Give the name of a file.")
        if os.path.lexists(path) and not force:
            raise _taken(path)


def remove_leftovers(path: Path) -> None:
    """Delete what a process that was killed had written towards `path`. A live one still holds its lock."""
    for leftover in path.parent.glob(_temporary_name(path, "*")):
        lock = leftover.with_suffix(".lock")
        with suppress(OSError):
            with lock.open("ab") as file:
                _lock(file)
            lock.unlink()
            leftover.unlink()


def _taken(path: Path) -> BurstError:
    return BurstError(f"{path}: exists already. Write somewhere else, or pass --force to replace it.")


def _publish(temporary: Path, path: Path) -> bool:
    """Take the name in one step, if it is free."""
    try:
        os.link(temporary, path)
    except OSError:  # taken, or there are no hard links here, as on FAT and exFAT: an empty file claims the name
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        temporary.replace(path)
    return True


def _lock(file: BinaryIO) -> None:
    """Until the file is closed or the process dies. Windows needs no lock: it refuses to delete an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _temporary_name(path: Path, token: str) -> str:
    return f".burstfuse-{zlib.crc32(os.fsencode(path.name)):08x}-{token}.part"


@contextmanager
def _temporary_beside(path: Path, folder: Path) -> Iterator[Path]:
    temporary = folder / _temporary_name(path, token_hex(4))
    lock = temporary.with_suffix(".lock")  # a file of its own, since Windows cannot rename an open one
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with lock.open("xb") as file:
            with suppress(OSError):  # where there are no locks, nobody takes the file for a leftover either
                _lock(file)
            try:
                temporary.touch(exist_ok=False)
                yield temporary
            finally:
                temporary.unlink(missing_ok=True)
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "Check the disk and its free space, or choose another place.")
        raise BurstError(f"{path}: cannot be written ({error.strerror or error}). {remedy}") from error
    finally:
        with suppress(OSError):
            lock.unlink()
