"""What the page may ask for. It names frames and folders, and gets no file's bytes."""

import json
import mimetypes
import os
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from burstfuse.core.errors import BurstError
from burstfuse.files.find import RAW_SUFFIXES, as_path, natural_order
from burstfuse.studio import controls
from burstfuse.studio.choices import FORMATS, Output
from burstfuse.studio.controls import Values
from burstfuse.studio.darkroom import Darkroom
from burstfuse.studio.preview import View
from burstfuse.studio.shoot import Shoot
from burstfuse.studio.tasks import explained

Text = Annotated[str, Body(embed=True)]
Switch = Annotated[bool, Body(embed=True)]
router = APIRouter(prefix="/api")


@dataclass
class Studio:
    store: Path  # the folder of stored choices
    darkroom: Darkroom = field(default_factory=Darkroom)
    shoot: Shoot | None = None

    def open(self, folder: Path) -> None:
        if self.shoot and self.shoot.merges.busy:
            raise BurstError("Bursts are still being merged. Wait for them, or cancel.")
        shoot = Shoot(folder, self.store, self.darkroom.give_way)
        self.close()
        self.shoot = shoot

    def close(self) -> None:
        self.darkroom.clear()
        if self.shoot:
            self.shoot.close()


def _studio(request: Request) -> Studio:
    return request.app.state.studio


TheStudio = Annotated[Studio, Depends(_studio)]


def _shoot(studio: TheStudio) -> Shoot:
    if not studio.shoot:
        raise BurstError("No folder is open. Choose one.")
    return studio.shoot


TheShoot = Annotated[Shoot, Depends(_shoot)]


def application(studio: Studio) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"auto_configure": False})  # a trace would hold the secret
    app.state.studio = studio
    app.include_router(router)
    for suffix, kind in {".js": "text/javascript", ".css": "text/css"}.items():  # Windows's registry may disagree
        mimetypes.add_type(kind, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _json({"error": f"{first['loc'][-1]}: {first['msg']}."}, 400)

    @app.middleware("http")
    async def explain(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            return await answer(request)
        except Exception as error:
            return _json({"error": explained(error)}, 400 if isinstance(error, BurstError) else 500)

    return app


def _json(content: object, status: int = 200) -> Response:
    """In ASCII, which can also spell a file name that is no Unicode."""
    return Response(json.dumps(content), status, media_type="application/json")


@router.post("/offer")
def offer() -> Response:
    return _json({"controls": controls.described(), "formats": FORMATS, "switches": controls.SWITCHES})


@router.post("/state")
def state(studio: TheStudio, known: Annotated[int | None, Body(embed=True)] = None) -> Response:
    """The long lists are left out if their checksum is the `known` one."""
    if not (shoot := studio.shoot):
        return _json({"folder": None})
    card = shoot.card
    brief = {
        "folder": str(shoot.folder),
        "reading": {"stage": card.stage, "done": card.done, "total": card.total},
        "merging": shoot.merges.progress(),
        "output": shoot.choices.output.model_dump(),
    }
    lists: dict[str, Any] = {"bursts": shoot.listed(), "problems": card.problems}
    checksum = zlib.crc32(json.dumps(lists).encode())
    return _json(brief | {"checksum": checksum} | ({} if checksum == known else lists))


@router.post("/folders")
def folders(studio: TheStudio, path: Text) -> Response:
    start = studio.shoot.folder if studio.shoot else Path.home()
    folder = (start / as_path(path or ".")).resolve()
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise BurstError(f"{folder}: cannot be listed ({error.strerror}). Check the name and the drive.") from error
    inside = [[entry.name, str(entry)] for entry in sorted(filter(os.path.isdir, entries), key=natural_order)]
    raws = sum(entry.suffix.lower() in RAW_SUFFIXES for entry in entries)
    return _json({"path": str(folder), "parent": str(folder.parent), "inside": inside, "raws": raws})


@router.post("/open")
def open_folder(studio: TheStudio, path: Text) -> None:
    studio.open(as_path(path))


@router.post("/burst")
def burst(shoot: TheShoot, frame: Text) -> Response:
    return _json(shoot.detailed(frame))


@router.post("/values")
def values(shoot: TheShoot, frame: Text, values: Annotated[Values, Body()], for_all: Switch = False) -> None:
    shoot.set_values(frame, values, for_all=for_all)


@router.post("/output")
def output(shoot: TheShoot, output: Output) -> None:
    shoot.set_output(output)


@router.post("/mark")
def mark(
    shoot: TheShoot, frame: Text, what: Annotated[Literal["used", "reference", "start"], Body()], on: Switch
) -> None:
    {"used": shoot.set_used, "reference": shoot.set_reference, "start": shoot.set_start}[what](frame, on)


@router.post("/thumbnail")
def thumbnail(studio: TheStudio, shoot: TheShoot, frame: Text) -> Response:
    return Response(studio.darkroom.thumbnail(shoot.burst(frame).frames[frame]), media_type="image/jpeg")


@router.post("/view")
def view(studio: TheStudio, shoot: TheShoot, frame: Text, alone: Switch, view: View) -> Response:
    """Of the merge of the burst that holds `frame`, or of that frame `alone`. Empty if it is no longer wanted."""
    entry = shoot.burst(frame)
    if not (shown := studio.darkroom.view(entry.job, view, entry.frames[frame] if alone else None)):
        return Response(status_code=204)
    return Response(shown.encoded(".bmp"), media_type="image/bmp", headers={"X-Shown": json.dumps(shown.facts)})


@router.post("/finish")
def finish(studio: TheStudio, shoot: TheShoot, frame: Text) -> bool:
    return studio.darkroom.finish(shoot.burst(frame).job)


@router.post("/merge")
def merge(
    shoot: TheShoot,
    frame: Annotated[str | None, Body()] = None,
    replace: Annotated[list[str] | None, Body()] = None,
) -> Response:
    return _json({"in_the_way": shoot.merge(frame, replace)})


@router.post("/cancel")
def cancel(shoot: TheShoot) -> None:
    shoot.merges.cancel()


@router.get("/report/{number}")
def report(studio: TheStudio, shoot: TheShoot, number: int) -> Response:
    """Of the result that was last written for the burst at this place in the list."""
    merges = [shoot.merges.latest.get(name) for name in shoot.bursts()]
    if not (0 <= number < len(merges) and (found := merges[number])):
        raise BurstError("This burst has no result yet. Merge it first.")
    apart = {"Content-Security-Policy": "sandbox allow-scripts"}  # it brings a policy of its own
    return Response(studio.darkroom.report(found.job), media_type="text/html", headers=apart)
