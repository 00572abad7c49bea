"""The button in darktable: installing its Lua script, and merging what that script asks for."""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from burstfuse.batch.jobs import Settings, plan
from burstfuse.core.errors import BurstError
from burstfuse.core.parallel import Workers
from burstfuse.files import atomic
from burstfuse.fusion.burst import read_headers
from burstfuse.fusion.options import Options
from burstfuse.studio.tasks import Dropped, share_done

SCRIPT = "burstfuse.lua"
REQUIRE = b'require "burstfuse"'


def usual_config() -> Path:
    """Where darktable keeps its settings, as GLib has it."""
    system = os.environ.get("LOCALAPPDATA") if sys.platform == "win32" else None
    return Path(os.environ.get("XDG_CONFIG_HOME") or system or Path.home() / ".config", "darktable")


def install(config: Path) -> Path:
    """The script names this very Python, since a program started from the desktop has another PATH."""
    if not config.is_dir():
        raise BurstError(f"{config}: no settings of darktable are here. Start it once, or give --config.")
    python = "".join(f"\\{byte:03}" for byte in os.fsencode(sys.executable))  # Lua's escapes
    script = config / "lua" / SCRIPT
    _write(script, Path(__file__).with_name(SCRIPT).read_bytes().replace(b"@PYTHON@", python.encode()))
    if REQUIRE not in (lines := _luarc(config)):
        _write(config / "luarc", b"\n".join([*lines, REQUIRE, b""]))
    return script


def remove(config: Path) -> None:
    if REQUIRE in (lines := _luarc(config)):
        _write(config / "luarc", b"".join(line + b"\n" for line in lines if line != REQUIRE))
    (config / "lua" / SCRIPT).unlink(missing_ok=True)


def merge_listed(listing: Path) -> None:
    """Merge the files that `listing` names, each ended by a zero byte. Deleting it cancels.

    Prints lines of `progress SHARE` and `merged OUTPUT FRAME ...`. Paths are in hexadecimal, so any name will do.
    """

    def progress(stage: str, done: int, total: int) -> None:
        if not listing.exists():
            raise Dropped
        if share := share_done(stage, done, total):
            print(f"progress {share:.3f}", flush=True)

    headers = read_headers([os.fsdecode(name) for name in listing.read_bytes().split(b"\0")[:-1]])
    top = Path(Path(headers[0].name).anchor)
    (job,) = plan([headers], top, top, Settings(Options(), sidecar=True))
    while job.in_the_way():
        job = replace(job, namesake=job.namesake + 1)
    workers, errors = Workers(progress=progress), []
    try:
        for record in (ending() for ending in job.merge(partial(job.read, workers), workers)):
            if record["status"] == "failed":
                errors.append(record["error"])
            else:
                print("merged", *(os.fsencode(name).hex() for name in record["outputs"] + record["inputs"]), flush=True)
    except Dropped:
        return
    if errors:
        raise BurstError(" ".join(errors))


def _luarc(config: Path) -> list[bytes]:
    try:
        return (config / "luarc").read_bytes().splitlines()
    except FileNotFoundError:
        return []
    except OSError as error:
        raise BurstError(f"{config / 'luarc'}: cannot be read ({error.strerror}). Check its permissions.") from error


def _write(path: Path, content: bytes) -> None:
    """Through a link, as many keep their settings."""
    with atomic.replacing(path.resolve()) as temporary:
        temporary.write_bytes(content)
