"""Exposure, colour and tone of developed pictures, and the linear formats."""

import io

import numpy as np
import pytest
import scenes
import tifffile
from PIL import Image, ImageCms
from scenes import NEUTRAL, QUIET, flat, mosaics, texture

import burstfuse
from burstfuse import BurstError, Development
from burstfuse.core.colour import SRGB_TO_XYZ, srgb_decode
from burstfuse.files.find import own_description
from burstfuse.files.preview import preview_luminance
from burstfuse.simulate.shoot import SRGB_TO_CAMERA, XYZ_TO_CAMERA


def single(folder, world, tags=(), **options):
    return burstfuse.merge(scenes.write_frames(folder, mosaics(world, 1, QUIET), tags), sharpen=0, **options)


def bracket(folder, world, **options):
    lights = 1, 1 / 8
    frames = mosaics([light * world for light in lights], noise=QUIET, shake=0.5)
    paths = scenes.write_frames(folder, frames, lambda n: [scenes.exposure_tag(0.08 * lights[n])])
    return burstfuse.merge(paths, reference=0, sharpen=0, **options)


def luminance(srgb):
    return srgb_decode(srgb / 255) @ SRGB_TO_XYZ[1]


def window():
    """A wall, and a view five stops brighter."""
    world = flat(0.15 * NEUTRAL)
    world[:, 144:] = (4 + 8 * texture()[:, 144:, 1:2]) * NEUTRAL * 0.9
    return world


@pytest.mark.parametrize("name", ["canon_30d.CR2", "canon_g2_colorchecker.CRW", "canon_6d_lossy_linear.dng"])
def test_mid_tones_are_within_a_third_of_a_stop_of_the_camera_s(raws, name):
    result = burstfuse.merge(raws / "singles" / name, model="average", ca=False, sharpen=0)

    ours = luminance(result.developed(8, Development(size=256)))

    assert abs(np.log2(np.median(ours) / np.median(preview_luminance(raws / "singles" / name)))) < 1 / 3


def test_a_damaged_preview_is_no_error(tmp_path):
    path = single(tmp_path, texture((144, 192))).save(tmp_path / "out.dng")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    assert preview_luminance(path).shape == (144, 192)

    for _ in range(200):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(whole.rindex(b"\xff\xd8\xff\xe0"), len(data), 30)] = rng.integers(256, size=30)
        path.write_bytes(data)
        assert (found := preview_luminance(path)) is None or np.isfinite(found).all()


def test_the_plain_look_is_the_light_itself_and_a_stop_doubles_it(tmp_path):
    result = single(tmp_path, flat(0.1 * NEUTRAL))

    found = [luminance(result.developed(8, Development(stops, look="plain"))).mean() for stops in (0, 1, -2)]

    assert found == pytest.approx([0.1, 0.2, 0.025], rel=0.03)


def test_a_bracket_s_highlights_keep_their_detail_and_get_no_halo(tmp_path):
    picture = bracket(tmp_path, window()).developed()[8:-8, :, 1].astype(float)
    wall, view = picture[:, 8:114].mean(0), picture[:, 128:-8]

    assert np.ptp(wall) < 1.5
    assert np.percentile(view, 95) < 254 and view.std() > 2
    assert view.mean() > wall.mean() + 80


def test_the_night_stays_night(tmp_path):
    street, dim = flat(0.004 * NEUTRAL), flat(0.004 * NEUTRAL)
    street[40:70, 40:70] = 0.9 * NEUTRAL
    moonlit = [scenes.exposure_tag(20), (33437, "2I", 1, (2, 1)), (34855, "H", 1, 1600)]

    lamp, moon, day = (np.median(single(tmp_path, *scene).developed()) for scene in ((street,), (dim, moonlit), (dim,)))

    assert 20 < lamp < 60 and 20 < moon < 60 and day > 95


@pytest.mark.parametrize("crop", [(8, 8, 64, 64), (100, 40, 80, 64)])
@pytest.mark.parametrize("balance", ["as-shot", "auto"])
def test_a_crop_has_the_brightness_and_colour_of_the_whole(tmp_path, crop, balance):
    (x, y, width, height), development = crop, Development(white_balance=balance)

    whole, part = (bracket(tmp_path, window(), crop=box).developed(8, development) for box in (None, crop))

    assert part.mean((0, 1)) == pytest.approx(whole[y : y + height, x : x + width].mean((0, 1)), abs=0.5)


def test_white_balance_follows_the_light(tmp_path):
    tungsten = XYZ_TO_CAMERA @ (1.0985, 1, 0.3558)  # illuminant A, 2856 K
    result = single(tmp_path, flat(0.18 * tungsten / tungsten[1]))

    def colour(balance):
        return result.developed(8, Development(white_balance=balance)).mean((0, 1))

    assert np.ptp(colour("as-shot")) > 30 and np.ptp(colour("auto")) < 3 and np.ptp(colour(2856)) < 3
    red, green, blue = colour((2856, 40))
    assert min(red, blue) > green + 5


def test_size_reduces_but_never_enlarges_and_quality_saves_bytes(folder, cli):
    def jpeg(*options):
        assert cli("merge", folder, "-o", folder / "out.jpg", "--force", *options).code == 0
        return Image.open(folder / "out.jpg").size, (folder / "out.jpg").stat().st_size

    (large, most), (_, fewer), (small, _) = jpeg("--size", 500), jpeg("--quality", 40), jpeg("--size", 48)

    assert (large, small) == ((96, 64), (48, 32)) and fewer < 0.7 * most


@pytest.mark.parametrize("suffix", [".tif", ".exr"])
def test_linear_formats_hold_unsharpened_light_past_white(tmp_path, suffix):
    exr = pytest.importorskip("OpenEXR") if suffix == ".exr" else None
    result = bracket(tmp_path, window())

    out = result.save(tmp_path / f"out{suffix}", development=Development(look="standard" if exr else "linear"))

    pixels = exr.File(str(out)).channels()["RGB"].pixels if exr else tifffile.imread(out)
    assert pixels.max() > 4 and own_description(out).startswith("Merged from 2")
    assert np.allclose(pixels, result.rgb @ np.linalg.inv(SRGB_TO_CAMERA).T, rtol=2e-3, atol=2e-3)
    if not exr:
        with tifffile.TiffFile(out) as file:
            linear = ImageCms.ImageCmsProfile(io.BytesIO(file.pages.first.iccprofile))
        half = ImageCms.profileToProfile(Image.new("RGB", (1, 1), (128,) * 3), linear, ImageCms.createProfile("sRGB"))
        assert half.getpixel((0, 0)) == pytest.approx((188,) * 3, abs=1)


@pytest.mark.parametrize(
    "line",
    [
        "--sharpen 2.5",
        "--sharpen nan",
        "--exposure 11",
        "--exposure nan",
        "--exposure bright",
        "--exposure 1,2",
        "--white-balance 100",
        "--white-balance 5000,200",
        "--white-balance 5000,0,0",
        "--white-balance sunny",
        "--look vivid",
        "--look linear",
        "--quality 0",
        "--size 0",
    ],
)
@pytest.mark.parametrize("command", ["merge", "batch"])
def test_a_value_out_of_range_gets_one_line(folder, cli, command, line):
    output = ("-o", folder / "out.jpg") if command == "merge" else ("--format", "jpg")

    assert cli(command, folder, *output, *line.split()).refused(line.split()[0][2:].replace("-", "_"))


def test_arguments_of_the_wrong_type_are_named(folder):
    with pytest.raises(BurstError, match="progress"):
        burstfuse.merge(folder, progress=3)
    with pytest.raises(BurstError, match="development"):
        burstfuse.merge(folder).save(folder / "out.jpg", development={"look": "plain"})
    with pytest.raises(BurstError, match="white_balance"):
        Development(white_balance=())
