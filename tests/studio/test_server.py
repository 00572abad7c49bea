"""The studio as its page sees it."""

import io
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from threading import Event

import cv2
import numpy as np
import pytest
import scenes
import typer
from PIL import Image

pytest.importorskip("fastapi")

from burstfuse.batch import grouping
from burstfuse.cli import app
from burstfuse.core.parallel import Workers
from burstfuse.studio import choices, controls

STORED = Path(__file__).parents[1] / "stored_studio" / "choices_1.json"
CHANGED = {
    "denoise": 0.5,
    "sharpen": 1.5,
    "exposure": -0.5,
    "white_balance": [4000, -10],
    "look": "plain",
    "ca": False,
    "distortion": [-0.05, 0.01],
    "crop": [20, 10, 100, 90],
    "scale": 1.5,
    "size": 128,
    "quality": 80,
}


def grouped(state):
    return ["".join(Path(name).stem for name in burst["frames"]) for burst in state["bursts"]]


def seen(studio, frame, part=(0, 0, 1, 1), width=4000, alone=False):
    response = studio.send("view", frame=frame, alone=alone, view={"part": part, "width": width})
    assert response.status == 200, response.content
    return np.asarray(Image.open(io.BytesIO(response.content))), json.loads(response.headers["X-Shown"])


def merged(studio, **body):
    assert studio.call("merge", **body)["in_the_way"] == []
    return [burst["status"] for burst in studio.at_rest()["bursts"]]


def test_only_the_printed_address_from_the_page_itself_is_answered(studio, card):
    path, own = studio.address.path, studio.address.netloc
    opening = {"path": str(card)}

    assert studio.server.listener.getsockname()[0] == "127.0.0.1"
    for wrong in ("/", "/api/open", f"{path[:-2]}/api/open", f"/x{path}api/open"):
        assert studio.request(wrong, opening).status == 403
    for foreign in ({"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
        assert studio.request(f"{path}api/open", opening, foreign).status == 403
    assert studio.call("state") == {"folder": None}
    assert studio.request(f"{path}api/open", opening, {"Origin": f"http://{own}"}).status == 200
    assert "default-src 'self'" in studio.request(path).headers["Content-Security-Policy"]


def test_no_file_is_served_or_read_by_its_path(studio, card):
    other = shutil.copy(card / "a0.dng", card.parent / "other.dng")
    studio.open(card)

    for path in ("../api.py", "%2e%2e/api.py", str(other)):
        assert studio.request(studio.address.path + path).status == 404
    for name in ("../other.dng", str(other)):
        assert "not among the frames" in studio.refusal("thumbnail", frame=name)
    assert "model" in studio.refusal("values", frame="a0.dng", values={"model": str(other)})


def test_a_bad_choice_is_refused_and_changes_nothing(studio, card):
    scenes.write_frames(card, scenes.mosaics(scenes.texture((64, 96))), names=["d.dng"])
    before = studio.open(card), studio.call("burst", frame="a0.dng")

    for name in (*CHANGED, "model", "lens_profile", "threads"):
        for value in ("", [], {}, [[1]], -1e9, [1, 2, 3, 4, 5]):
            assert studio.refusal("values", frame="a0.dng", values={name: value})
    assert "do not lie within" in studio.refusal("values", frame="a0.dng", values={"crop": [0, 0, 999, 9]})
    assert "at least one format" in studio.refusal("output", formats=[".html"])
    assert "last frame" in studio.refusal("mark", frame="d.dng", what="used", on=False)
    assert "differs" in studio.refusal("mark", frame="d.dng", what="start", on=False)
    assert "not a folder" in studio.refusal("open", path=str(card / "none"))
    assert (studio.at_rest(), studio.call("burst", frame="a0.dng")) == before


def test_bursts_show_before_they_are_compared_and_end_as_a_batch_has_them(studio, card, monkeypatch):
    shutil.copy(card / "c0.dng", card / "c2.dng")
    scenes.write_frames(card, [scenes.mosaics(scenes.texture(seed=n))[0] for n in (5, 6)], names=["d.dng", "e.dng"])
    expected, _ = grouping.find_bursts(sorted(card.iterdir()), None, grouping.GAP_S, Workers())
    comparing, go_on, find_bursts = Event(), Event(), grouping.find_bursts
    monkeypatch.setattr(grouping, "find_bursts", lambda *given: (comparing.set(), go_on.wait(), find_bursts(*given))[2])

    studio.call("open", path=str(card))
    comparing.wait()
    early, refusal = studio.call("state"), studio.refusal("merge")
    go_on.set()

    assert grouped(early) == ["a0a1a2", "b0b1b2", "c0c1c2", "de"]
    assert "still being sorted" in refusal
    assert grouped(studio.at_rest()) == ["".join(header.path.stem for header in burst) for burst in expected]


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_a_draft_lies_where_the_finished_picture_has_it(studio, tmp_path, orientation):
    tags = [(274, "H", 1, orientation), (50719, "H", 2, (12, 4)), (50720, "H", 2, (160, 128))]
    scenes.write_frames(tmp_path / "turned", scenes.mosaics(scenes.texture(), 2), tags)
    studio.open(tmp_path / "turned")
    part = 0.25, 0.125, 0.5, 0.625

    draft, facts = seen(studio, "frame_0.dng", part)
    assert studio.call("finish", frame="frame_0.dng")
    exact, final = seen(studio, "frame_0.dng", part)

    assert (facts["exact"], final["exact"]) == (False, True)
    assert facts["size"] == ([160, 128] if orientation == 1 else [128, 160])
    assert np.abs(draft.astype(int) - exact)[scenes.INNER].mean() < 2  # a pixel's shift would give about 6


def test_a_binned_draft_has_the_finished_picture_s_tones(studio, card, monkeypatch):
    monkeypatch.setattr("burstfuse.studio.preview.QUICK_PIXELS", 0)
    studio.open(card)

    draft, _ = seen(studio, "a0.dng", width=48)
    studio.call("finish", frame="a0.dng")
    exact, _ = seen(studio, "a0.dng", width=48)

    assert draft.mean((0, 1)) == pytest.approx(exact.mean((0, 1)), abs=4)  # it is averaged before the tone curve
    assert np.abs(draft.astype(int) - exact).mean() < 6


@pytest.mark.parametrize("values", [{}, CHANGED])
def test_what_is_shown_is_what_is_written_and_what_the_command_writes(studio, card, cli, values):
    studio.open(card)
    studio.call("output", folder="it's here", formats=[".png", ".jpg", ".dng", ".html"], compact=True)
    studio.call("values", frame="a0.dng", values=values)
    studio.call("mark", frame="a0.dng", what="used", on=False)
    studio.call("mark", frame="a2.dng", what="reference", on=True)
    png, jpeg = (card / "it's here" / f"a1_merged{suffix}" for suffix in (".png", ".jpg"))

    seen(studio, "a0.dng")
    studio.call("finish", frame="a0.dng")
    shown, facts = seen(studio, "a0.dng")
    assert merged(studio, frame="a0.dng") == ["merged", "new", "new"]
    written = [cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1] for path in (png, jpeg)]
    shutil.rmtree(png.parent)
    assert cli(*shlex.split(studio.call("burst", frame="a0.dng")["command"])[1:]).code == 0

    assert facts["reference"] == 1
    assert np.abs(written[0] / 257 - shown).max() <= 0.51  # 16 bits against 8
    for path, pixels in zip((png, jpeg), written, strict=True):
        assert np.array_equal(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1], pixels)


def test_every_option_of_the_picture_has_a_control():
    parameters = typer.main.get_command(app).commands["merge"].params
    panelled = {p.name.removeprefix("no_") for p in parameters if "Bare" not in (p.rich_help_panel or "Bare")}

    assert panelled - controls.SWITCHES.keys() <= {
        name for control in controls.CONTROLS for name in (control.name, control.text)
    }


def test_settings_go_to_all_bursts_but_a_crop_stays(studio, card):
    studio.open(card)
    studio.call("values", frame="b0.dng", values={"scale": 2})
    studio.call("values", frame="a0.dng", values={"denoise": 0, "crop": [0, 0, 64, 64]}, for_all=True)

    values = [studio.call("burst", frame=f"{name}0.dng")["values"] for name in "abc"]
    assert values == [{"denoise": 0, "crop": [0, 0, 64, 64]}, {"denoise": 0}, {"denoise": 0}]


def test_only_what_was_asked_about_is_replaced_and_never_a_raw(studio, card):
    originals = {path: path.read_bytes() for path in card.iterdir()}
    studio.open(card)
    studio.call("output", formats=[".dng", ".jpg"])
    raw, first, second = (card / name for name in ("a0_merged.dng", "b0_merged.jpg", "c0_merged.jpg"))
    originals |= {raw: originals[card / "a0.dng"], second: b"mine"}
    for path in (raw, first, second):
        path.write_bytes(originals.get(path, b"old"))

    assert studio.call("merge")["in_the_way"] == [str(raw), str(first), str(second)]
    assert first.read_bytes() == b"old"
    assert merged(studio, replace=[str(raw), str(first)]) == ["failed", "merged", "new"]
    assert Image.open(io.BytesIO(first.read_bytes())).size == (192, 144)
    assert all(path.read_bytes() == content for path, content in originals.items())
    assert merged(studio, frame="b0.dng")[1] == "skipped"


def test_stored_choices_of_format_1_still_load(studio, card, tmp_path):
    (tmp_path / "store").mkdir()
    shutil.copy(STORED, choices.file_for(card, tmp_path / "store"))

    assert grouped(studio.open(card)) == ["a0", "a1a2", "b0b1b2c0c1"]
    words = shlex.split(studio.call("burst", frame="b0.dng")["command"])
    assert [Path(word).name for word in words[2:]] == [
        *("b0.dng", "b2.dng", "c0.dng", "c1.dng", "-o", "b0_merged.dng", "-o", "b0_merged.jpg"),
        *("--reference=1", "--denoise=1.5", "--white-balance=4000.0,10.0", "--compact"),
    ]


def test_stored_choices_that_are_not_understood_are_refused_and_kept(studio, card, tmp_path):
    (file := choices.file_for(card, tmp_path / "store")).parent.mkdir()
    good = json.loads(STORED.read_text())
    damaged = [json.dumps(good | {key: value}) for key in good for value in (None, 7.5, [[]], {"x": {"y": 1}})]

    for content in (*damaged, "", "[]", "\0", "[" * 10**5, STORED.read_text()[:99], json.dumps(good | {"format": 2})):
        file.write_text(content)
        assert file.name in studio.refusal("open", path=str(card))
        assert file.read_text() == content


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_no_unicode_is_shown_stored_and_merged(start, card):
    odd = os.fsdecode(b"a0\xff.dng")
    (card / "a0.dng").rename(card / odd)
    (first := start()).open(card)
    first.call("mark", frame=odd, what="reference", on=True)
    (second := start()).open(card)

    assert [frame["name"] for frame in second.call("burst", frame=odd)["frames"] if frame["reference"]] == [odd]
    assert seen(second, odd)[0].shape == (144, 192, 3)
    assert merged(second, frame=odd)[0] == "merged"


@pytest.mark.skipif(sys.platform != "linux", reason="uses XDG's folders and a shell script as the browser")
def test_the_command_gives_the_browser_no_secret_in_its_arguments_and_stops_at_ctrl_c(card, tmp_path):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1"; cat "${1#file://}"; echo\n')
    browser.chmod(0o700)
    given = os.environ | {"BROWSER": str(browser), "XDG_CONFIG_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "burstfuse", "studio", card]

    with subprocess.Popen(command, env=given, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        printed, _, argument, door = (process.stdout.readline() for _ in range(4))
        process.send_signal(signal.SIGINT)
        _, complaints = process.communicate()

    address = printed.split()[-1]
    assert address in door
    assert address.split("/")[-2] not in argument
    assert "Traceback" not in complaints


def test_a_port_that_is_taken_gets_one_line(studio, cli):
    assert cli("studio", "--port", studio.address.port, "--no-browser").refused(studio.address.port)


def test_without_its_extra_the_command_says_how_to_install_it(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)

    assert cli("studio").refused('pip install ".[studio]"')
