"""With an editor's default settings, a DNG opens like its source."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import rawpy
import scenes
from PIL import Image
from scenes import mosaics, texture

import burstfuse
from burstfuse.core.colour import SRGB_TO_XYZ, srgb_decode
from burstfuse.core.noise import NoiseModel
from burstfuse.core.tags import RATIONAL, Tag
from burstfuse.files.read import read_frame

SIZE, NOISE = (288, 432), NoiseModel.of(2e-4, 1e-6)
CANON = [(271, "s", 0, "Canon"), (272, "s", 0, "Canon EOS 6D")]
LENS = "EF24-105mm f/4L IS USM"


def opened(editor, path):
    """Linear luminance."""
    if not shutil.which(f"{editor}-cli"):
        pytest.skip(f"{editor} is not installed")
    out, own = path.with_suffix(f".{editor}.png"), str(path.parent / editor)
    out.unlink(missing_ok=True)
    arguments = {
        "darktable": [path, out, "--core", "--configdir", own, "--library", ":memory:"],
        "rawtherapee": ["-o", out, "-d", "-n", "-b8", "-c", path],
    }[editor]
    settings = os.environ | {"RT_SETTINGS": own, "RT_CACHE": own}
    subprocess.run([f"{editor}-cli", *arguments], check=True, capture_output=True, env=settings)
    return srgb_decode(np.asarray(Image.open(out).convert("RGB")) / 255) @ SRGB_TO_XYZ[1]


def stops(picture, percentiles=50):
    return np.log2(np.percentile(picture, percentiles))


@pytest.fixture(scope="module")
def bracket(tmp_path_factory):
    world, lights = 0.6 * texture(SIZE), (1, 0.25)
    world[60:120, 60:160] *= 12
    frames = mosaics([light * world for light in lights], noise=NOISE)
    paths = scenes.write_frames(tmp_path_factory.mktemp("bracket"), frames, lambda n: [scenes.exposure_tag(lights[n])])
    return paths[0], burstfuse.merge(paths, reference=0)


@pytest.mark.parametrize("editor", ["darktable", "rawtherapee"])
@pytest.mark.parametrize("compact", [False, True])
def test_a_bracket_opens_as_bright_as_its_reference(bracket, tmp_path, editor, compact):
    source, result = bracket
    assert result.rgb.max() > 3

    ours = opened(editor, result.save(tmp_path / "out.dng", compact=compact))

    assert stops(ours) == pytest.approx(stops(opened(editor, source)), abs=1 / 3)


def test_rawtherapee_gives_a_real_raw_s_merge_the_same_tone_curve(raws, tmp_path):
    source = shutil.copyfile(raws / "singles" / "canon_6d_lossy_linear.dng", tmp_path / "source.dng")

    ours = opened("rawtherapee", burstfuse.merge(source, model="average").save(tmp_path / "out.dng"))

    assert stops(ours, (25, 50, 90)) == pytest.approx(stops(opened("rawtherapee", source), (25, 50, 90)), abs=1 / 3)


def test_a_sidecar_gives_darktable_its_tone_curve_and_never_replaces_one(bracket, tmp_path):
    source, result = bracket

    ours = opened("darktable", result.save(tmp_path / "out.dng", sidecar=True))
    (tmp_path / "out.dng.xmp").write_text("mine")
    result.save(tmp_path / "out.dng", sidecar=True, force=True)

    assert stops(ours, (2, 50, 90)) == pytest.approx(stops(opened("darktable", source), (2, 50, 90)), abs=0.2)
    assert (tmp_path / "out.dng.xmp").read_text() == "mine"


def test_a_compact_dng_is_smaller_and_errs_well_under_the_noise(bracket, tmp_path):
    _, result = bracket

    full, compact = (result.save(tmp_path / f"{choice}.dng", compact=choice) for choice in (False, True))

    with rawpy.imread(str(compact)) as raw:
        error = raw.raw_image_visible[..., :3] / 65535 * result.rgb.max() - result.rgb.clip(0)
    assert compact.stat().st_size < 2 / 3 * full.stat().st_size
    assert np.mean(error**2 / result.residual.noise.variance(result.rgb)) ** 0.5 < 0.16
    assert abs(error.mean()) < 1e-3 * result.rgb.mean()


def test_the_preview_is_large_enough_to_cull_by(tmp_path):
    paths = scenes.write_frames(tmp_path, mosaics(scenes.flat(0.2 * scenes.NEUTRAL, (300, 2000))))

    with rawpy.imread(str(burstfuse.merge(paths, model="average").save(tmp_path / "out.dng"))) as raw:
        (tmp_path / "preview.jpg").write_bytes(raw.extract_thumb().data)

    assert Image.open(tmp_path / "preview.jpg").size == (1600, 240)


def test_rawtherapee_does_not_correct_a_lens_again(tmp_path):
    pytest.importorskip("lensfunpy")
    (source,) = scenes.write_frames(tmp_path, mosaics(scenes.flat(0.1 * scenes.NEUTRAL, SIZE), 1, NOISE), CANON)
    exif = {42036: Tag.of_text(LENS), 37386: Tag.of(RATIONAL, 24), 33437: Tag.of(RATIONAL, 4)}
    scenes.add_directories(source, exif=exif)

    def corner(path):
        picture = opened("rawtherapee", path)
        return stops(picture[10:30, 10:40]) - stops(picture[130:160, 200:230])

    left, corrected = (burstfuse.merge(source, lens_profile=on).save(tmp_path / f"{on}.dng") for on in (False, True))

    assert corner(source) > 0.7
    assert [corner(left), corner(corrected)] == pytest.approx([corner(source)] * 2, abs=0.3)
    assert read_frame(corrected).metadata.exif[42036].text == LENS
