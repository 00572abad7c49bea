"""Talking to the terminal."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from burstfuse.core.parallel import Progress


def say(line: str = "", stream: TextIO | None = None) -> None:
    """File names and tags are anybody's text: what a terminal would obey, or could not show, is escaped."""
    stream = stream or sys.stdout
    plain = "".join(c if c.isprintable() or c == "\N{IDEOGRAPHIC SPACE}" else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    print(plain.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def complain(message: str) -> None:
    say(f"burstfuse: {message}", sys.stderr)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, which also reads well as it is."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        say("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")


@contextmanager
def progress_bar(quiet: bool = False) -> "Iterator[Progress | None]":
    """On a terminal: the current stage, with the time that it still needs."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = *progress.Progress.get_default_columns(), progress.TextColumn("left")
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("start", total=None)

        def update(stage: str, done: int, total: int) -> None:
            if done == 0:
                bar.reset(task, total=total, description=stage)
            bar.update(task, completed=done)

        yield update
