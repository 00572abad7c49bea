"""One page for a whole batch, linking each burst's own. Like those, it names no folder above the batch's."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

from burstfuse import __version__
from burstfuse.batch.jobs import PAGE, Record
from burstfuse.files import atomic
from burstfuse.files.find import SOFTWARE, TAGS_WITHIN, own_description, page_field
from burstfuse.fusion.result import REPORT_FORMATS, check_output

DESCRIPTION = "The bursts of a batch."


def check(path: Path, *, force: bool) -> None:
    check_output(path, [], force=force or _is_index(path), formats=REPORT_FORMATS)


def write(path: Path, records: Sequence[Record], folder: Path, *, force: bool) -> None:
    """It replaces the page of an earlier run."""
    done = sorted((r for r in records if r["status"] in ("merged", "skipped")), key=lambda record: record["outputs"])
    whys = [f"{r['status']}: {r.get('error') or r['reason']}" for r in records if r["status"] in ("failed", "ignored")]
    counts = Counter(record["status"] for record in records)
    page = Template(Path(__file__).with_name("index.html").read_text("utf-8")).substitute(
        software=f"{SOFTWARE} {__version__}",
        description=DESCRIPTION,
        title=escape(folder.resolve().name),
        counts=", ".join(f"{count} {status}" for status, count in counts.items()),
        problems="\n".join(f'<p class="note">{escape(_shortened(why, folder, path.parent))}</p>' for why in whys),
        bursts="\n".join(_figure(record, path.parent) for record in done),
    )
    with atomic.replacing(path, force=force or _is_index(path)) as temporary:
        temporary.write_text(page, "utf-8", "replace")


def _is_index(path: Path) -> bool:
    return own_description(path) == DESCRIPTION


def _shortened(message: str, *folders: Path) -> str:
    for folder in sorted((str(folder) for folder in folders if folder.name), key=len, reverse=True):
        message = message.replace(folder + os.sep, "")
    return message


def _figure(record: Record, beside: Path) -> str:
    """The thumbnail comes from the burst's page, so that one which an earlier run merged has it too."""
    page, thumbnail = next(Path(name) for name in record["outputs"] if name.endswith(PAGE)), ""
    with suppress(OSError), page.open("rb") as file:
        thumbnail = page_field(file.read(TAGS_WITHIN), "thumbnail")
    try:
        link = quote(os.fsencode(os.path.relpath(page, beside).replace(os.sep, "/")))
    except ValueError:  # on another drive
        link = page.resolve().as_uri()
    count = len(record["inputs"])
    return (
        f'<a href="{escape(link)}"><figure><img alt="" src="{escape(thumbnail)}">'
        f"<figcaption>{escape(page.stem)} · {count} frame{'s' * (count > 1)}</figcaption></figure></a>"
    )
