"""Files from real cameras. They are not part of the project; BURSTFUSE_RAWS names their folder."""

import cv2
import numpy as np
import pytest
import rawpy

import burstfuse
from burstfuse.files import exif, xmp
from burstfuse.files.read import read_frame


@pytest.mark.parametrize(
    "name",
    ["canon_30d.CR2", "canon_g2_colorchecker.CRW", "blackmagic_pocket_hd.dng", "canon_6d_lossy_linear.dng"],
)
def test_a_single_raw_has_the_colours_that_libraw_gives_it(raws, name):
    path = raws / "singles" / name

    rgb = burstfuse.merge(path, crop=(400, 300, 400, 400)).rgb

    with rawpy.imread(str(path)) as raw:
        plain = {"user_wb": [1] * 4, "output_color": rawpy.ColorSpace.raw, "adjust_maximum_thr": 0, "user_flip": 0}
        theirs = raw.postprocess(gamma=(1, 1), no_auto_bright=True, output_bps=16, **plain)[300:700, 400:800] / 65535
    assert rgb.mean((0, 1), float) == pytest.approx(theirs.mean((0, 1)), rel=0.04)


def test_jpeg_xl_portrait_and_warp(raws):
    result = burstfuse.merge(raws / "singles" / "sony_a7c_jxl_bayer_portrait.dng", crop=(1800, 2000, 300, 200))

    assert result.developed().shape == (200, 300, 3)
    assert result.summary.distortion_corrected
    assert abs(np.diff(result.rgb, axis=0)).mean() < 0.1 * result.rgb.mean()  # the interleaved rows are in order


def test_a_gain_map_lifts_the_corners(raws):
    frame = read_frame(raws / "singles" / "gopro_hero7_gainmap.dng")

    centre, corner = np.prod([entry.gain(np.array([[2000.0, 1500], [0, 0]])) for entry in frame.lens.shading], 0)

    assert centre == pytest.approx(1, abs=0.05)
    assert (corner > 1.2).all()


def test_a_file_with_only_metadata_is_refused(raws, cli, tmp_path):
    assert cli("merge", raws / "singles" / "truncated_canon_eos_r.cr3", "-o", tmp_path / "out.dng").refused("eos_r.cr3")


def test_a_dark_burst_is_cleaned(raws):
    result = burstfuse.merge(raws / "handheld_dark", reference=0)

    wall, raw_wall = result.rgb[20:120, 20:300, 1], result.frame.levels.counts[20:120:2, 20:300:2, 0] / 959
    assert result.summary.frames_used == 9
    assert (wall - cv2.blur(wall, (9, 9))).std() < 0.1 * raw_wall.std()


def test_a_bracket_recovers_its_highlights(raws):
    result = burstfuse.merge(raws / "bracket", crop=(1200, 300, 600, 600))

    assert [frame.stops for frame in result.summary.frames] == pytest.approx([0, -2, 2], abs=0.15)
    assert 1.1 < result.rgb.max() < 4.1


def test_the_tags_of_a_cr3_are_found(raws):
    with (raws / "singles" / "truncated_canon_eos_r.cr3").open("rb") as file:
        found = exif.read_directories(file)

    assert (exif.camera_name(found.first), exif.settings(found.exif).exposure_s) == ("Canon EOS R", 1 / 125)
    assert (found.maker.lens, xmp.text(found.xmp, "xmp:Rating")) == ("EF24-105mm f/4L IS USM", "0")
    assert found.gps


def test_a_lens_that_only_the_maker_note_names_is_found(raws):
    metadata = read_frame(raws / "singles" / "canon_30d.CR2").metadata

    assert metadata.exif[42036].text == "EF-S18-55mm f/3.5-5.6"


def test_a_converter_s_settings_are_left_behind(raws):
    kept = read_frame(raws / "singles" / "canon_6d_lossy_linear.dng").metadata.xmp

    assert b"EF24-105mm" in xmp.packet(kept, private=False)
    assert b"033024001432" not in xmp.packet(kept, private=False)
    assert not any(word in xmp.packet(kept, private=True) for word in (b"crs:", b"camera-raw", b"History"))
