"""Lens profiles, as sample positions and gains."""

import numpy as np
import pytest
import scenes
from scenes import QUIET, mosaics, texture

import burstfuse
from burstfuse.core.tags import RATIONAL, Tag
from burstfuse.files import lensfun
from burstfuse.files.read import read_frame

lensfunpy = pytest.importorskip("lensfunpy")
CAMERA = [(271, "s", 0, "Canon"), (272, "s", 0, "Canon EOS 6D")]
LENS = "Canon EF 24-105mm f/4L IS USM"


def shot(folder, lens="EF24-105mm f/4L IS USM", tags=CAMERA, size=(64, 96)):
    (path,) = scenes.write_frames(folder, mosaics(texture(size), 1, QUIET), tags)
    exif = {37386: Tag.of(RATIONAL, 24), 33437: Tag.of(RATIONAL, 4)}
    scenes.add_directories(path, exif=exif | ({42036: Tag.of_text(lens)} if lens else {}))
    return path


@pytest.mark.parametrize("size", [(200, 300), (300, 225)])
def test_positions_and_gains_are_lensfun_s_own(tmp_path, size):
    profile = next(lens for lens in lensfunpy.Database().lenses if lens.model == LENS and lens.crop_factor < 1.1)
    modifier, gains = lensfunpy.Modifier(profile, 1.005, *size[::-1]), np.ones((*size, 3), np.float32)
    modifier.initialize(24, 4, pixel_format=np.float32)
    modifier.apply_color_modification(gains)
    sources, grid = modifier.apply_subpixel_geometry_distortion(), np.indices(size)[::-1].transpose(1, 2, 0)

    lens = lensfun.corrections(read_frame(shot(tmp_path, size=size)))

    assert abs(sources[:, :, 1] - grid).max() > 2 and lens.warp.corrects_fringes
    # The fit is within 0.06 px, of a warp of 4.
    assert all(abs(lens.warp.to_sensor(grid, size, c) - sources[:, :, c]).max() < 0.1 for c in range(3))
    assert np.allclose(lens.shading[0].gain(grid), gains, rtol=0.01)


def test_a_profile_leaves_no_empty_corner_and_no_tag_to_apply_again(tmp_path):
    result = burstfuse.merge(shot(tmp_path), lens_profile=True)

    first, raw = scenes.dng_tags(result.save(tmp_path / "out.dng"))

    assert result.rgb.min() > 0 and result.summary.distortion_corrected
    assert LENS in "".join(result.summary.lines())
    assert 51022 not in raw and b"EF24-105mm" in first[700].data


def test_what_the_file_or_the_user_states_comes_first(tmp_path):
    path = shot(tmp_path, tags=[*CAMERA, scenes.opcode_tag(3, scenes.warp([1, -0.05, 0, 0, 0, 0]))])

    stated, left = (burstfuse.merge(path, lens_profile=True, distortion=choice) for choice in (True, False))

    assert stated.geometry.warp.coefficients.tolist() == [[1, -0.05, 0, 0, 0, 0]]
    assert left.geometry.warp is None and left.frame.lens.shading


def test_an_unknown_lens_gets_the_nearest_names_and_can_be_named(tmp_path, cli):
    path = shot(tmp_path, lens=None)

    assert cli("merge", path, "--lens-profile").refused("--lens")
    assert cli("merge", path, "--lens", "Cannon EF 24-105mm f/4L IS USN").refused(f'"{LENS}"')
    assert LENS in cli("merge", path, "--lens", LENS).out


def test_info_says_whether_there_is_a_profile(tmp_path, cli):
    assert f"{LENS} (distortion, fringes, vignetting)" in cli("info", shot(tmp_path)).out
    assert "none: no profile" in cli("info", shot(tmp_path, lens="Pinhole")).out


def test_the_profile_of_a_real_lens_is_found(raws):
    lens = lensfun.corrections(read_frame(raws / "singles" / "canon_30d.CR2"))

    assert lens.profile == "Canon EF-S 18-55mm f/3.5-5.6" and lens.warp
