"""`burstfuse studio` and `burstfuse darktable`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from burstfuse.cli.console import say
from burstfuse.core.extras import require


def studio(
    folder: Annotated[Path | None, Argument(help="A shoot. By default, you pick one in the page.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="On this computer.", show_default="any")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Look through a folder's bursts, try settings and merge, in your browser."""
    require("studio", "The studio")
    import cv2

    from burstfuse.files.find import as_path
    from burstfuse.studio.server import serve

    cv2.setNumThreads(1)
    store = Path(typer.get_app_dir("burstfuse", roaming=False), "studio")
    serve(folder and as_path(folder), store, port, browser=not no_browser, say=say)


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
