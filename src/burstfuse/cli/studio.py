"""`burstfuse studio` and `burstfuse darktable`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from burstfuse.cli.console import say


def darktable(
    config: Annotated[
        Path | None, Option(metavar="FOLDER", help="darktable's settings.", show_default="the usual place")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Take the button out again.")] = False,
    merge: Annotated[Path | None, Option(hidden=True)] = None,  # what the button runs
) -> None:
    """Add a button "merge burst" to darktable."""
    import cv2

    from burstfuse.files.find import as_path
    from burstfuse.studio import darktable

    config = as_path(config or darktable.usual_config())
    if merge:
        cv2.setNumThreads(1)
        darktable.merge_listed(merge)
    elif remove:
        darktable.remove(config)
        say(f"Removed the button from {config}. Restart darktable.")
    else:
        say(f"Wrote {darktable.install(config)}")
        say('Restart darktable. "merge burst" is in the lighttable, among the actions on the selected images.')
