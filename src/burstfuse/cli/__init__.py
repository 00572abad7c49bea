"""The `burstfuse` command. Commands import the library only when they run, so that help returns at once."""

import ctypes
import gc
import os
import platform
import sys
from typing import Annotated

import typer

from burstfuse import __version__
from burstfuse.cli import batch, info, merge, research, studio
from burstfuse.cli.console import complain
from burstfuse.core.errors import BurstError, is_interrupt

app = typer.Typer(
    help="Merge a handheld burst of raw photos, or one raw, into one clean, sharp linear DNG.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (merge.merge, batch.batch, info.info):
    app.command(no_args_is_help=True)(command)
for complete in (studio.studio, studio.darktable, merge.demo):  # without any argument
    app.command()(complete)
for tool in research.COMMANDS:
    app.command(no_args_is_help=True, rich_help_panel="For research")(tool)


def _version(asked: bool) -> None:
    if asked:
        print("burstfuse", __version__)
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


def _keep_freed_memory() -> None:
    """glibc gives large blocks back to the system, which then has to clear them again for the very next tile."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arenas = -1, -3, -8
        for setting, value in ((trim_threshold, 1 << 30), (mmap_threshold, 1 << 27), (arenas, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def main() -> None:
    # The stages are shared out between our own threads; a pool inside NumPy's algebra would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _keep_freed_memory()
    sys.setswitchinterval(0.0003)  # or each short array call waits 5 ms for a thread that runs Python
    gc.set_threshold(50_000)  # importing numba makes a great many objects, and little garbage
    try:
        app(prog_name="burstfuse")
    except BurstError as error:
        complain(str(error))
        sys.exit(1)
    except SystemError as error:
        if not is_interrupt(error):
            raise
        sys.exit(130)
    except MemoryError:
        complain("Out of memory. Try --crop, a lower --scale, fewer frames or --threads 1.")
        sys.exit(1)
    finally:
        gc.freeze()  # spares the exit a last walk through them all
