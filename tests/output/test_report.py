"""The HTML report, in a real browser."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import scenes
from PIL import Image

from burstfuse.core.tags import Tag

HOSTILE = "<img src=x onerror=document.title='ran'>&$after"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
def report(tmp_path, cli):
    frames = scenes.mosaics(scenes.flat(0.2 * scenes.NEUTRAL, (200, 300)) + 0.2 * scenes.texture((200, 300)), 3)
    names = [f"{HOSTILE}.dng", "b.dng", "c.dng", "d.dng"]
    paths = scenes.write_frames(
        tmp_path / "private folder", [*frames, frames[0]], [(272, "s", 0, f"</td>{HOSTILE}")], names
    )
    scenes.add_directories(paths[0], exif={42033: Tag.of_text("BODY-4711")}, gps={18: Tag.of_text("SOME-DATUM")})
    assert cli("merge", *paths, "--reference", 0, "--report", tmp_path / "report.html").code == 0
    return tmp_path / "report.html"


def browse(page, *arguments):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={page.parent / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [BROWSER, *flags, "--window-size=1000,900", *arguments, page.as_uri()]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


def test_the_report_stands_alone_and_keeps_secrets(report):
    page = report.read_text("utf-8")

    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert not any(secret in page for secret in ("BODY-4711", "SOME-DATUM", "private folder", "<img src=x"))
    assert all(text in page for text in ("Noise model", "Colour fringes", "reconstruct", "copy of", "px"))


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
def test_in_a_browser_names_stay_text_and_the_slider_moves(report):
    def graininess(position):
        page = report.with_name(f"{position}.html")
        move = f"slider.value = {position}; slider.dispatchEvent(new Event('input'));"
        move = f"<script>addEventListener('load', () => {{ {move} }})</script>"
        page.write_text(report.read_text("utf-8").replace("</body>", move + "</body>"), "utf-8")
        browse(page, f"--screenshot={page.with_suffix('.png')}")
        return abs(np.diff(np.asarray(Image.open(page.with_suffix(".png")).convert("RGB"), float), axis=1)).sum()

    document = browse(report, "--dump-dom")

    assert "<title>&lt;img src=x" in document
    assert document.count("<img ") == 5
    assert 'style="width: 300px;"' in document
    assert graininess(100) > 1.2 * graininess(0)
