"""Files as cameras and converters write them."""

import pickle
import struct

import cv2
import numpy as np
import pytest
import scenes
import tifffile
from scenes import NEUTRAL, QUIET, SIZE, mosaics, psnr, texture, truth, write_dng

import burstfuse
from burstfuse.core import cfa
from burstfuse.core.tags import LONG, Tag
from burstfuse.files import ifd, libraw_read
from burstfuse.files.read import read_frame
from burstfuse.fusion import burst as burst_module

RGGB = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
LIGHT = np.random.default_rng(0).integers(0, 3000, (40, 48)).astype(np.uint16)


def values(frame):
    return ((frame.levels.counts - frame.levels.black) / frame.levels.span).squeeze()


def mosaic(path, data, *tags, **options):
    return write_dng(path, data, [*RGGB, *tags], "cfa", **options)


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"compression": "zlib", "tile": (16, 16)},
        {"compression": "jpeg", "tile": (32, 32), "compressionargs": {"lossless": True, "bitspersample": 16}},
        {"compression": "jpegxl_dng", "compressionargs": {"lossless": True}},
    ],
    ids=["big-endian", "deflate", "lossless JPEG", "JPEG XL"],
)
def test_every_storage_gives_the_same_values(tmp_path, options):
    frame = read_frame(mosaic(tmp_path / "a.dng", LIGHT + 64, (50714, "H", 1, 64), (50717, "H", 1, 4064), **options))

    assert values(frame) == pytest.approx(LIGHT / 4000)
    assert frame.metadata.neutral == pytest.approx(NEUTRAL, abs=1e-4)


def test_data_and_levels_in_a_subifd_are_found_behind_the_preview(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.dng") as file:
        file.write(np.zeros((16, 16, 3), np.uint8), subfiletype=1, subifds=1, extratags=[(50706, "B", 4, (1, 4, 0, 0))])
        file.write(LIGHT + 64, photometric="cfa", extratags=[*RGGB, (50714, "H", 1, 64), (50717, "H", 1, 4064)])

    assert values(read_frame(tmp_path / "a.dng")) == pytest.approx(LIGHT / 4000)


def test_black_patterns_and_deltas_count_from_an_odd_active_area(tmp_path):
    pattern, rows = np.array([[60, 64], [68, 72]]), np.arange(40) % 3
    stored = np.pad(LIGHT + np.tile(pattern, (20, 24)) + rows[:, None], ((3, 2), (5, 1))).astype(np.uint16)
    tags = [(50829, "I", 4, (3, 5, 43, 53)), (50713, "H", 2, (2, 2)), (50714, "H", 4, pattern.ravel().tolist())]
    tags += [(50716, "2i", 40, [n for row in rows for n in (row, 1)]), (50717, "H", 1, 4074)]

    frame = read_frame(mosaic(tmp_path / "a.dng", stored, *tags))

    assert (frame.header.size, cfa.name(frame.colours)) == ((40, 48), "RGGB")
    assert values(frame) == pytest.approx(LIGHT / 4000, abs=1e-6)


def test_interleaved_rows_and_columns_are_put_back(tmp_path):
    stored = np.block([[LIGHT[y::2, x::2] for x in range(2)] for y in range(2)])

    frame = read_frame(mosaic(tmp_path / "a.dng", stored, (50975, "H", 1, 2), (52547, "H", 1, 2)))

    assert np.array_equal(frame.levels.counts[..., 0], LIGHT)


def test_tables_and_point_opcodes_apply_in_order(tmp_path):
    size, columns = LIGHT.shape, np.linspace(0.5, 1, 48)
    square = 8, scenes.area(size) + struct.pack(">I3d", 2, 0, 0, 1)
    per_column = 13, scenes.area(size) + struct.pack(">I48f", 48, *columns)
    per_row = 10, scenes.area(size) + struct.pack(">I40f", 40, *[2] * 40)
    tags = [(50712, "H", 4000, list(range(0, 8000, 2))), (50717, "H", 1, 8000)]

    path = mosaic(
        tmp_path / "a.dng", LIGHT, *tags, scenes.opcode_tag(1, per_row), scenes.opcode_tag(2, square, per_column)
    )

    assert values(read_frame(path)) == pytest.approx(((LIGHT + 2) / 4000) ** 2 * columns, abs=2e-5)


def test_an_unknown_correction_that_the_file_demands_is_reported(tmp_path):
    result = burstfuse.merge(mosaic(tmp_path / "a.dng", LIGHT, scenes.opcode_tag(2, (99, b""))))

    assert "opcode 99" in result.summary.notes[0]


def test_libraw_and_the_dng_reader_agree(tmp_path):
    (path,) = scenes.write_frames(tmp_path, mosaics(texture()), [(33422, "B", 4, (1, 2, 0, 1)), (274, "H", 1, 6)])

    ours, theirs = read_frame(path), libraw_read.read_frame(path)

    assert values(theirs) == pytest.approx(values(ours))
    assert (cfa.name(theirs.colours), theirs.header.orientation) == ("GBRG", 6)
    assert theirs.metadata.neutral == pytest.approx(NEUTRAL, abs=1e-3)  # LibRaw's fourth gain is 0 here
    assert theirs.metadata.xyz_to_camera / theirs.metadata.xyz_to_camera[1, 1] == pytest.approx(
        ours.metadata.xyz_to_camera / ours.metadata.xyz_to_camera[1, 1], abs=0.01
    )


def test_libraw_gives_the_xtrans_pattern_of_the_visible_area(tmp_path):
    tags = [
        (33421, "H", 2, (6, 6)),
        (33422, "B", 36, cfa.XTRANS.ravel().tolist()),
        (271, "s", 0, "X"),
        (272, "s", 0, "Y"),
    ]
    path = mosaic(tmp_path / "a.dng", np.tile(LIGHT, (3, 3)), *tags, (50829, "I", 4, (12, 18, 120, 144)))

    assert np.array_equal(libraw_read.read_frame(path).colours, cfa.XTRANS)


@pytest.mark.parametrize(
    "options", [{}, {"compression": "jpegxl_dng", "compressionargs": {"lossless": True}}, {"planarconfig": "separate"}]
)
def test_linear_dngs_merge(tmp_path, options):
    world = texture()
    for n, frame in enumerate(mosaics(world, 3, colours=cfa.FULL_COLOUR)):
        data = np.rint(frame * 50000 + 4000).clip(0).astype(np.uint16)
        data = data.transpose(2, 0, 1) if "planarconfig" in options else data
        write_dng(tmp_path / f"{n}.dng", data, [(50714, "H", 3, [4000] * 3), (50717, "H", 3, [54000] * 3)], **options)

    three, one = (
        psnr(burstfuse.merge(paths, reference=0).rgb, truth(world)) for paths in (tmp_path, tmp_path / "0.dng")
    )

    assert three > one + 1 > 29


def test_monochrome_frames_merge_to_grey_at_full_resolution(tmp_path):
    world = texture()[..., [1, 1, 1]]
    for n, frame in enumerate(mosaics(world, 3, QUIET)):
        path = write_dng(tmp_path / f"{n}.dng", np.rint(frame * 65535).clip(0).astype(np.uint16), [], "minisblack")
        with tifffile.TiffFile(path, mode="r+b") as file:
            file.pages.first.tags[262].overwrite(34892)

    result = burstfuse.merge(tmp_path, reference=0)

    assert np.ptp(result.developed(), axis=2).max() <= 1
    assert np.sqrt(np.square(result.rgb - truth(world)).mean()) < 0.006


@pytest.mark.parametrize("suffix", [".tif", ".PNG"])
def test_bare_mosaics_need_their_pattern_and_then_merge(tmp_path, cli, suffix):
    world = texture()
    for n, frame in enumerate(mosaics(world, 2, QUIET, colours=cfa.parse("GRBG"))):
        cv2.imwrite(str(tmp_path / f"{n}{suffix}"), np.rint(frame * 959 + 64).astype(np.uint16))

    assert cli("merge", tmp_path).refused("--cfa")
    assert (
        cli("merge", tmp_path, "--cfa", "grbg", "--black", 64, "--white", 1023, "-o", tmp_path / f"out{suffix}").code
        == 0
    )
    again = burstfuse.merge(burstfuse.Burst.from_files(tmp_path, cfa="GRBG", black=64, white=1023), reference=0)
    assert len(again.summary.frames) == 2
    assert psnr(again.rgb, truth(world)) > 31


def test_frames_kept_on_disk_merge_as_those_in_memory(folder, monkeypatch):
    expected = burstfuse.merge(folder).rgb
    monkeypatch.setattr(burst_module, "IN_MEMORY_BYTES", 0)

    burst = burstfuse.Burst.from_files(folder)

    assert not any(frame.levels.counts.flags.owndata for frame in burst.frames)
    assert np.array_equal(burstfuse.merge(burst).rgb, expected)
    assert np.array_equal(burstfuse.merge(pickle.loads(pickle.dumps(burst))).rgb, expected)


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ([(50710, "B", 4, (1, 4, 3, 5)), (33422, "B", 4, (0, 1, 2, 3))], "colours other than"),
        ([(50711, "H", 1, 2)], "diagonal"),
        ([(50717, "H", 1, 10), (50714, "H", 1, 20)], "white level"),
        ([(50829, "I", 4, (0, 0, 900, 900))], "active area"),
    ],
)
def test_what_cannot_be_merged_is_refused_by_name(tmp_path, cli, tags, words):
    assert cli("merge", mosaic(tmp_path / "odd.dng", LIGHT, *tags)).refused("odd.dng", words)
    assert [path.name for path in tmp_path.iterdir()] == ["odd.dng"]


@pytest.mark.parametrize(
    ("data", "tags", "words"),
    [
        (np.zeros((64, 66)), [], "66 x 64"),
        (np.zeros((64, 64)), [(272, "s", 0, "Other")], "camera"),
        (np.zeros((64, 64)), [(33422, "B", 4, (2, 1, 1, 0))], "BGGR"),
    ],
)
def test_frames_that_differ_are_refused_with_both_names(tmp_path, cli, data, tags, words):
    scenes.write_frames(tmp_path, [np.zeros((64, 64))], names=["a.dng"])
    scenes.write_frames(tmp_path, [data], tags, names=["b.dng"])

    assert cli("merge", tmp_path).refused("a.dng", "b.dng", words)
    assert cli("info", tmp_path).refused("a.dng", "b.dng", words)


@pytest.mark.parametrize("keep", [0, 5, 300, 8000])
def test_a_truncated_file_is_refused_and_nothing_is_written(folder, cli, keep):
    path = folder / "frame_1.dng"
    path.write_bytes(path.read_bytes()[:keep])

    assert cli("merge", folder).refused("frame_1.dng", "empty" if keep == 0 else "truncated")
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize(("side", "words"), [(60000, "limit"), (19000, "less data")])
def test_a_header_that_lies_is_refused_before_anything_is_allocated(tmp_path, cli, monkeypatch, side, words):
    (path,) = scenes.write_frames(tmp_path, [np.zeros(SIZE)])
    with path.open("rb+") as file:
        tags = ifd.read(file) | dict.fromkeys((256, 257, 278), Tag.of(LONG, side))
        file.seek(0, 2)
        ifd.finish(file, tags, {})
    monkeypatch.setattr(tifffile.TiffPage, "asarray", lambda *a, **k: pytest.fail("decoded"))

    assert cli("merge", path).refused("frame_0.dng", words)


def test_an_output_past_the_limit_is_refused_from_the_headers(folder, cli, monkeypatch):
    monkeypatch.setattr("burstfuse.core.limits.MOST_PIXELS", 20000)
    monkeypatch.setattr(tifffile.TiffPage, "asarray", lambda *a, **k: pytest.fail("decoded"))

    assert cli("merge", folder, "--scale", 3).refused("limit", "Lower the scale")
