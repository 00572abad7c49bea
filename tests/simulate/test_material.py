"""Raws as training photos, and dark frames as the noise."""

import cv2
import numpy as np
import pytest
import scenes
from scenes import QUIET, mosaics, texture, truth

from burstfuse import BurstError, NoiseModel
from burstfuse.files import weights
from burstfuse.simulate.photos import load_darks, load_photos
from burstfuse.simulate.protocols import PROTOCOLS
from burstfuse.simulate.sensor import Sensor, with_faults


@pytest.fixture
def raw_photos(tmp_path):
    scenes.write_frames(tmp_path / "raws", mosaics(0.2 * texture((288, 384)), 1, QUIET.louder(0.1)))
    return tmp_path / "raws"


@pytest.fixture
def darks(tmp_path):
    """Noise of 4 counts, with a stripe of 3 in each row."""
    rng = np.random.default_rng(0)
    (tmp_path / "darks").mkdir()
    for n in range(8):
        frame = 200 + rng.normal(0, 4, (60, 80)) + rng.normal(0, 3, (60, 1))
        cv2.imwrite(str(tmp_path / "darks" / f"{n}.png"), np.rint(frame).astype(np.uint16))
    return tmp_path / "darks"


def test_a_raw_becomes_a_reduced_photo_in_linear_light_and_its_true_colours(raw_photos):
    (photo,) = load_photos(raw_photos)

    expected = cv2.resize(truth(texture((288, 384))), (128, 96), interpolation=cv2.INTER_AREA)
    expected = expected @ np.linalg.inv(scenes.SRGB_TO_CAMERA).T
    assert abs(photo * (expected.mean() / photo.mean()) - expected).mean() < 0.05 * expected.mean()  # demosaicking
    for simulate in PROTOCOLS.values():
        assert simulate([photo], 32, np.random.default_rng(1)).truth.std() > 0.005


def test_raws_are_not_scored_as_if_they_were_a_real_burst(raw_photos, cli):
    assert cli("evaluate", raw_photos).refused("frame_0.dng", "simulated")


def test_dark_frames_lend_their_stripes_at_the_simulated_strength(darks):
    rng = np.random.default_rng(0)
    sensor = with_faults(Sensor(NoiseModel.of(0, 0.01**2), 1.0), 100, load_darks(darks), rng)

    frames = np.array([sensor.record(np.zeros((100, 100, 1), np.float32), n, rng) for n in range(8)])

    assert frames.std() == pytest.approx(0.01, rel=0.1)
    assert frames.mean(2).std() == pytest.approx(0.006, rel=0.15)


def test_frames_of_a_scene_are_no_darks(tmp_path):
    scenes.write_frames(tmp_path, mosaics(texture(), 3, QUIET, shake=0))

    with pytest.raises(BurstError, match="lens cap"):
        load_darks(tmp_path)


@pytest.mark.parametrize("model", ["fast", "trust"])
def test_the_command_trains_on_raws_and_darks(raw_photos, darks, tmp_path, cli, model):
    arguments = raw_photos, "--darks", darks, "--minutes", 0.001, "--threads", 1

    assert cli("train", model, *arguments, "-o", tmp_path / "w.safetensors").code == 0

    file = weights.read(tmp_path / "w.safetensors")
    assert (file.architecture, file.training[-1]["darks"], bool(file.graph)) == (model, 8, True)
    assert cli("train", "ckn", *arguments, "-o", tmp_path / "ckn.safetensors").refused("--darks")
