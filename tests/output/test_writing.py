"""What is written, and what is never lost."""

import errno
import io
import os
import shutil
import subprocess

import cv2
import imagecodecs
import numpy as np
import pytest
import rawpy
import scenes
from PIL import Image, ImageCms
from scenes import NEUTRAL, QUIET, flat, mosaics, texture

import burstfuse
from burstfuse.core.colour import SRGB_TO_XYZ, srgb_encode
from burstfuse.core.tags import RATIONAL, Tag
from burstfuse.files import lossless_jpeg
from burstfuse.files.read import read_frame
from burstfuse.simulate.camera import CAMERAS

CHART = np.array([(0.1, 0.1, 0.1), (0.4, 0.05, 0.04), (0.06, 0.3, 0.07), (0.04, 0.06, 0.35), (0, 0, 0), (3, 3, 3)])
CHART_SIZE = (288, 432)


def chart(folder, xyz_to_camera=CAMERAS[3], shading=1, tags=()):
    """Six patches, the last one clipped."""
    srgb_to_camera = xyz_to_camera @ SRGB_TO_XYZ
    srgb_to_camera /= srgb_to_camera.sum(1)[1]
    picture = (CHART @ srgb_to_camera.T).reshape(2, 3, 3).repeat(144, 0).repeat(144, 1) / shading
    rationals = [
        [n for v in array.ravel() for n in (round(v * 1e4), 10000)] for array in (xyz_to_camera, srgb_to_camera.sum(1))
    ]
    frames = mosaics(np.pad(picture, ((24, 24), (24, 24), (0, 0)), "edge"), 2, QUIET)
    return scenes.write_frames(folder, frames, [(50721, "2i", 9, rationals[0]), (50728, "2I", 3, rationals[1]), *tags])


def patches(picture):
    return cv2.resize(picture.astype(np.float32), (9, 6), interpolation=cv2.INTER_AREA)[1::3, 1::3].reshape(6, 3)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def in_darktable(path):
    out, settings = path.with_suffix(".dt.png"), ["--configdir", path.parent, "--library", ":memory:"]
    command = ["darktable-cli", path, out, "--core", *settings, "--conf", "plugins/darkroom/workflow=none"]
    subprocess.run(command, check=True, capture_output=True)
    return patches(np.asarray(Image.open(out).convert("RGB")))


def in_rawtherapee(path):
    out = path.with_suffix(".rt.png")
    subprocess.run(["rawtherapee-cli", "-o", out, "-n", "-b8", "-Y", "-c", path], check=True, capture_output=True)
    return patches(np.asarray(Image.open(out).convert("RGB")))


EDITORS = [
    pytest.param(in_darktable, marks=needs("darktable-cli")),
    pytest.param(in_rawtherapee, marks=needs("rawtherapee-cli")),
]


@pytest.mark.parametrize("render", EDITORS)
def test_editors_show_the_merge_in_the_colours_of_the_source(tmp_path, render):
    paths = chart(tmp_path)

    ours = render(burstfuse.merge(paths, reference=0).save(tmp_path / "out.dng"))

    assert ours[:4] == pytest.approx(render(paths[0])[:4], abs=3)
    assert ours == pytest.approx(255 * srgb_encode(CHART), abs=5)


@needs("rawtherapee-cli")
def test_rawtherapee_subtracts_no_black_level_of_its_own(tmp_path):
    paths = chart(tmp_path, tags=[(271, "s", 0, "SONY"), (272, "s", 0, "ILCE-6000")], shading=8)

    ours = in_rawtherapee(burstfuse.merge(paths, reference=0).save(tmp_path / "out.dng"))

    assert ours[0] == pytest.approx(in_rawtherapee(paths[0])[0], abs=3)


@pytest.mark.parametrize("render", EDITORS)
def test_editors_show_shading_corrected_exactly_once(tmp_path, render):
    gain = 1 + 0.8 * (np.arange(CHART_SIZE[1])[:, None] + 0.5) / CHART_SIZE[1]
    tag = scenes.opcode_tag(2, scenes.gain_map(CHART_SIZE, np.array([[1, 1.8], [1, 1.8]])))
    result = burstfuse.merge(chart(tmp_path, shading=gain, tags=[tag]), reference=0)

    ours = render(result.save(tmp_path / "out.dng"))

    # The file makes room for the lifted highlight, and neither editor applies the BaselineExposure that says so.
    assert ours[:4] == pytest.approx(255 * srgb_encode(CHART[:4] / result.rgb.max()), abs=4)


@needs("exiftool")
@pytest.mark.parametrize("size", [(64, 96), (300, 400)])
def test_exiftool_finds_no_fault(tmp_path, size):
    tags = [scenes.exposure_tag(0.01), scenes.opcode_tag(3, scenes.warp([1, -0.05, 0, 0, 0, 0]))]
    result = burstfuse.merge(scenes.write_frames(tmp_path, mosaics(texture(size)), tags), distortion=False)

    command = ["exiftool", "-validate", "-warning", "-error", "-a", "-s3", result.save(tmp_path / "out.dng")]

    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip() == "OK"


@pytest.mark.parametrize("size", [(64, 300), (257, 515)])
def test_libraw_reads_back_exactly_what_was_merged(tmp_path, size):
    result = scenes.merged(mosaics(texture(size)))

    with rawpy.imread(str(result.save(tmp_path / "out.dng"))) as raw:
        assert raw.raw_image_visible[..., :3] / 65535 == pytest.approx(result.rgb.clip(0), abs=0.6 / 65535)


@pytest.mark.parametrize("seed", range(8))
def test_libjpeg_decodes_our_lossless_jpeg_exactly(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, 40, 2), 3)
    tile = rng.choice([0, 32768, 65535], shape) if seed % 2 else rng.integers(4 << 2 * seed, size=shape)

    decoded = imagecodecs.jpeg8_decode(
        lossless_jpeg.encode(tile.astype(np.uint16)), colorspace="RGB", outcolorspace="RGB"
    )

    assert np.array_equal(decoded, tile)


def test_grey_with_a_black_level_reads_back_grey(tmp_path):
    frame = np.rint(mosaics(flat(0.2 * NEUTRAL), 1, QUIET)[0] * 959 + 64).astype(np.uint16)
    tags = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50714, "H", 1, 64), (50717, "H", 1, 1023)]

    out = burstfuse.merge(scenes.write_dng(tmp_path / "grey.dng", frame, tags, "cfa")).save(tmp_path / "out.dng")

    with rawpy.imread(str(out)) as raw:
        developed = raw.postprocess(use_camera_wb=True, no_auto_bright=True, gamma=(1, 1), output_bps=16)
    assert developed.mean((0, 1)) / 65535 == pytest.approx(0.2, rel=0.02)
    assert read_frame(out).metadata.neutral == pytest.approx(NEUTRAL, abs=1e-4)


def test_one_chart_under_two_matrices_develops_to_the_same_colours(tmp_path):
    first, second = (patches(burstfuse.merge(chart(tmp_path / str(n), CAMERAS[n])).developed()) for n in (0, 2))

    assert first[:5] == pytest.approx(second[:5], abs=4)


@pytest.mark.parametrize("suffix", [".jpg", ".JPEG", ".png", ".tif"])
@pytest.mark.parametrize(("level", "least", "most"), [(0.18, 114, 122), (0.01, 95, 122)])
def test_grey_develops_to_mid_grey_with_a_profile(tmp_path, suffix, level, least, most):
    paths = scenes.write_frames(tmp_path, mosaics(flat(level * NEUTRAL), 1, QUIET))

    out = burstfuse.merge(paths).save(tmp_path / f"out{suffix}")

    with Image.open(out) as image:
        assert all(least < value < most for value in np.asarray(image).mean((0, 1)))
        assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(image.info["icc_profile"]))
    assert cv2.imread(str(out), cv2.IMREAD_UNCHANGED).dtype == (np.uint16 if suffix in (".png", ".tif") else np.uint8)


@pytest.mark.parametrize("suffix", [".dng", ".jpg", ".png", ".tif"])
def test_place_and_serial_numbers_go_only_to_the_dng_unless_asked(tmp_path, suffix):
    (path,) = scenes.write_frames(tmp_path, mosaics(texture((64, 96))), [(50735, "s", 0, "BODY-4711")])
    exif = {33434: Tag.of(RATIONAL, 0.004), 42033: Tag.of_text("BODY-4711"), 42037: Tag.of_text("LENS-0815")}
    scenes.add_directories(path, exif=exif, gps={2: Tag.of(RATIONAL, (48, 51, 30)), 18: Tag.of_text("SOME-DATUM")})
    result = burstfuse.merge(path)

    usual, asked = result.save(tmp_path / f"a{suffix}"), result.save(tmp_path / f"b{suffix}", keep_private=True)

    for secret in (b"BODY-4711", b"LENS-0815", b"SOME-DATUM"):
        assert (secret in usual.read_bytes(), secret in asked.read_bytes()) == (suffix == ".dng", True)
    with Image.open(usual) as image:
        assert (image.getexif()[272], image.getexif().get_ifd(34665)[33434]) == ("Handheld", pytest.approx(0.004))
    with Image.open(asked) as image:
        assert image.getexif().get_ifd(34853)[2] == (48, 51, 30)


def test_an_output_is_replaced_only_with_force_and_a_raw_never(folder, cli):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (folder / "out.jpg").write_bytes(b"mine")
    (folder / "link.dng").symlink_to("frame_1.dng")

    assert cli("merge", folder, "-o", folder / "out.jpg").refused("out.jpg", "--force")
    assert (folder / "out.jpg").read_bytes() == b"mine"
    assert cli("merge", folder / "frame_1.dng", "-o", folder / "link.dng", "--force").refused("never")
    assert cli("merge", folder / "frame_1.dng", "-o", folder / "frame_0.dng", "--force").refused("never")
    assert cli("merge", folder, "-o", folder / "out.jpg", "--force").code == 0
    assert {path: path.read_bytes() for path in before} == before
    assert Image.open(folder / "out.jpg").size == (96, 64)


@pytest.mark.parametrize(
    ("name", "words"),
    [("frame_0.dng/out.dng", "cannot be written"), ("out.gif", "format"), ("x" * 300 + ".dng", "cannot be written")],
)
def test_an_impossible_output_is_found_before_the_merge(folder, cli, monkeypatch, name, words):
    monkeypatch.setattr("burstfuse.fusion.pipeline.run", lambda *arguments: pytest.fail("merged"))

    assert cli("merge", folder, "-o", folder / name).refused(words)


@pytest.mark.parametrize("suffix", [".dng", ".jpg", ".png", ".tif"])
def test_a_full_disk_loses_nothing(folder, monkeypatch, suffix):
    result = burstfuse.merge(folder)
    out = result.save(folder / f"out{suffix}")
    before = {path: path.read_bytes() for path in folder.iterdir()}

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(burstfuse.BurstError, match="No space left"):
        result.save(out, force=True)

    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("suffix", [".dng", ".jpg", ".png", ".tif"])
def test_a_write_that_is_cut_short_is_an_error(folder, suffix):
    resource, result = pytest.importorskip("resource"), burstfuse.merge(folder)
    whole, limits = result.save(folder / f"whole{suffix}").stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)

    for room in (whole // 2, whole - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(burstfuse.BurstError, match="cannot be written"):
                result.save(folder / f"out{suffix}")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
