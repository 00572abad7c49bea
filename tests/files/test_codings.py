"""The ways in which a DNG can store its samples and tables."""

import struct
import zlib
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
import scenes
import tifffile

import burstfuse
from burstfuse.files import jpeg_xl
from burstfuse.files.read import read_frame

RGGB = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
SHARES = np.random.default_rng(0).uniform(0, 0.9, (40, 48))


def stored_as(path, segments, tags=(), overwritten=None, **layout):
    """A mosaic of ready-made strips or tiles."""
    layout |= {"shape": SHARES.shape, "dtype": "<u2", "compression": "zlib"}
    extra = [(50706, "B", 4, (1, 7, 0, 0)), *RGGB, *tags]
    tifffile.imwrite(path, iter(segments), photometric="cfa", subfiletype=0, metadata=None, extratags=extra, **layout)
    with tifffile.TiffFile(path, mode="r+b") as file:
        for code, value in overwritten.items():
            file.pages.first.tags[code].overwrite(value)
    return path


def values(frame):
    return ((frame.levels.counts - frame.levels.black) / frame.levels.span).squeeze()


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize(("bits", "tag"), [(9, 16), (10, 10), (10, 16), (12, 12), (14, 16), (16, 16)])
def test_jpeg_xl_fills_sixteen_bits_before_the_levels_apply(tmp_path, bits, tag, container):
    counts = np.rint((SHARES * 60000 + 5535) / 65535 * (2**bits - 1)).astype(np.uint16)
    stream = imagecodecs.jpegxl_encode(counts, lossless=True, bitspersample=bits, usecontainer=container)

    path = stored_as(tmp_path / "a.dng", [stream], [(50714, "H", 1, 5535)], {258: tag, 259: 52546})

    assert values(read_frame(path)) == pytest.approx(SHARES, abs=0.6 / (2**bits - 1) + 1e-5)


@pytest.mark.parametrize("shape", [(8, 8), (64, 128), (17, 600), (600, 17, 3), (9000, 3)])
def test_the_depth_of_a_jpeg_xl_stream_is_found_at_any_size_and_damage_does_no_harm(shape):
    stream = imagecodecs.jpegxl_encode(np.ones(shape, np.uint16), lossless=True, bitspersample=11)
    assert jpeg_xl.bit_depth(stream) == 11
    assert jpeg_xl.bit_depth(imagecodecs.jpegxl_encode(np.ones(shape, np.uint8))) == 8
    assert jpeg_xl.bit_depth(imagecodecs.jpegxl_encode(np.ones(shape, np.float32), lossless=True)) is None

    boxed = struct.pack(">I4sI", 17, b"jxlp", 0) + stream[:5] + struct.pack(">I4sI", 0, b"jxlp", 1) + stream[5:]
    rng = np.random.default_rng(0)
    for _ in range(500):
        broken = np.frombuffer(boxed, np.uint8).copy()
        broken[rng.integers(32, size=2)] = rng.choice([0, 1, 7, 255], 2)
        with suppress(ValueError):
            jpeg_xl.bit_depth(broken[: rng.integers(1, 80)].tobytes())


@pytest.mark.parametrize(("predictor", "distance"), [(34892, 2), (34893, 4)])
def test_predictors_that_reach_further_left_are_undone_in_each_tile(tmp_path, predictor, distance):
    counts = np.rint(SHARES * 65535).astype("<u2")
    tiles = np.pad(counts, ((0, 8), (0, 16))).reshape(3, 16, 2, 32).swapaxes(1, 2).reshape(6, 16, 32)
    tiles[..., distance:] -= tiles[..., :-distance].copy()
    segments = [zlib.compress(tile.tobytes()) for tile in tiles]

    path = stored_as(tmp_path / "a.dng", segments, (), {317: predictor}, tile=(16, 32), predictor=2)

    assert np.array_equal(read_frame(path).levels.counts[..., 0], counts)


@pytest.mark.parametrize(
    ("name", "tags", "words"),
    [("a.GPR", {259: 9}, "VC-5"), ("a.dng", {259: 41000}, "compression 41000"), ("a.dng", {317: 77}, "predictor 77")],
)
def test_a_coding_without_a_decoder_is_named(tmp_path, cli, name, tags, words):
    outcome = cli("merge", stored_as(tmp_path / name, [bytes(4000)], (), tags, predictor=2))

    assert outcome.refused(words, "DNG Converter")
    assert "damaged" not in outcome.err


def gain_table(order, element=None):
    header = struct.pack(order + "2I4dI5f", 2, 3, 1, 0.5, 0, 0, 4, 0.25, 0.5, 0.25, 0, 0)
    if element:
        header += struct.pack(order + "I3f", ("u1", "u2", "f2", "f4").index(element), 1, 0.5, 4)
    return header + np.arange(24).astype(order + (element or "f4")).tobytes()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("element", ["u1", "u2", "f2", "f4"])
def test_gain_tables_keep_their_values_each_in_its_directory(tmp_path, order, element):
    tables = {52525: gain_table(order), 52544: gain_table(order, element)}
    tags = [*RGGB, *((code, 7, len(table), table) for code, table in tables.items())]
    path = scenes.write_dng(tmp_path / "a.dng", (SHARES * 65535).astype(np.uint16), tags, "cfa", byteorder=order)

    first, raw = scenes.dng_tags(burstfuse.merge(path).save(tmp_path / "out.dng"))

    assert (raw[52525].data, first[52544].data) == (gain_table("<"), gain_table("<", element))
    assert (52525 in first, 52544 in raw, first[50706].data[1]) == (False, False, 7)


def test_a_gain_table_of_the_wrong_length_is_dropped(tmp_path):
    for length in range(5, 170, 7):
        table = gain_table("<").ljust(170, b"\xff")[:length]
        (path,) = scenes.write_frames(tmp_path, [SHARES], [(52525, 7, length, table), (52544, 7, length, table)])

        assert not {52525, 52544} & read_frame(path).metadata.image.keys()
