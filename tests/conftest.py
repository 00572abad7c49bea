import os
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import pytest
import scenes
from PIL import Image

from burstfuse.cli import main
from burstfuse.demo.scene import draw_scene


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def refused(self, *words):
        """One line on standard error that holds all the words, and a failing exit."""
        assert self.code != 0
        assert len(self.err.splitlines()) == 1, self.err
        assert all(str(word) in self.err for word in words), self.err
        return True


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["burstfuse", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def folder(tmp_path):
    """A small burst of three DNGs."""
    scenes.write_frames(tmp_path / "burst", scenes.mosaics(scenes.texture((64, 96)), 3))
    return tmp_path / "burst"


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos")
    for n in range(3):
        Image.fromarray(cv2.flip(draw_scene(200 + 20 * n, 260), n - 1)).save(path / f"{n}.png")
    return path


@pytest.fixture(scope="session")
def raws():
    path = Path(os.environ.get("BURSTFUSE_RAWS", "missing"))
    if not path.is_dir():
        pytest.skip("BURSTFUSE_RAWS does not name the folder of real raws")
    return path
