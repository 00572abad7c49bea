"""The camera makers' own formats, built byte by byte and read by LibRaw."""

import io
import struct

import numpy as np
import pytest
import rawpy
from scenes import NEUTRAL

import burstfuse
from burstfuse.core import cfa
from burstfuse.core.colour import srgb_encode
from burstfuse.core.tags import LONG, RATIONAL, SHORT, UNDEFINED, Tag
from burstfuse.files import exif, ifd
from burstfuse.files.read import read_frame

SIZE = (64, 96)
NIKON_LENS = {0x84: Tag.of(RATIONAL, (18, 55, 3.5, 5.6))}


def small_tiff(tags):
    block = io.BytesIO()
    ifd.begin(block)
    ifd.finish(block, tags, {})
    return block.getvalue()


def nikon_note(tags=None):
    gains = {0x0C: Tag.of(RATIONAL, (1 / NEUTRAL[0], 1 / NEUTRAL[2], 1, 1))}
    return b"Nikon\0\2\x10\0\0" + small_tiff(gains | (tags or {}))


def write_raw(path, data, tags, note=b"", make="NIKON CORPORATION", model="NIKON D810"):
    picture = {254: 0, 256: SIZE[1], 257: SIZE[0], 273: 8, 278: SIZE[0], 279: len(data)}
    picture = {code: Tag.of(LONG, value) for code, value in picture.items()}
    usual = {258: 14, 259: 1, 262: 32803, 277: 1}
    picture |= {code: Tag.of(SHORT, value) for code, value in (usual | tags).items()}
    picture |= {33421: Tag.of(SHORT, (2, 2)), 33422: Tag(1, bytes([0, 1, 1, 2]))} if 277 not in tags else {}
    with path.open("wb") as file:
        ifd.begin(file)
        file.write(data)
        linked = {330: picture, 34665: {37500: Tag(UNDEFINED, note)} if note else {}}
        ifd.finish(file, {271: Tag.of_text(make), 272: Tag.of_text(model)}, linked)
    return path


def mosaic(colour):
    noise = np.random.default_rng(0).normal(0, 4, SIZE)
    return np.rint(np.asarray(colour)[cfa.tiled(cfa.RGGB, SIZE)[..., 0]] + noise).astype("<u2")


def cast(path):
    result = burstfuse.merge(path)
    assert result.frame.metadata.neutral is not None  # an estimate would hide any cast
    return np.ptp(result.developed().mean((0, 1)))


def test_a_small_nikon_raw_is_not_balanced_twice(tmp_path):
    luma, chroma = 1100, 2048  # two pixels of grey in four values of 12 bits
    pair = (luma | luma << 12 | chroma << 24 | chroma << 36).to_bytes(6, "little")
    tags = {259: 34713, 262: 6, 277: 3}
    path = write_raw(tmp_path / "a.NEF", pair * (SIZE[0] * SIZE[1] // 2), tags, nikon_note())

    assert cast(path) < 2
    with rawpy.imread(str(burstfuse.merge(path).save(tmp_path / "out.dng"))) as raw:
        assert np.ptp(raw.postprocess(use_camera_wb=True, no_auto_bright=True).mean((0, 1))) < 2


@pytest.mark.parametrize(("mode", "colour"), [(0, NEUTRAL), (1, np.ones(3)), (2, NEUTRAL)])
def test_a_mosaic_is_balanced_once_whatever_the_multiple_exposure_mode(tmp_path, mode, colour):
    note = nikon_note({0xB0: Tag(UNDEFINED, b"0100" + struct.pack("<3I", mode, 2, 0))})

    assert cast(write_raw(tmp_path / "a.NEF", mosaic(3000 * colour).tobytes(), {}, note)) < 2


def test_both_greens_of_a_pixel_shift_file_count(tmp_path):
    data = np.full((*SIZE, 4), (2512, 4412, 4612, 3512), "<u2")  # red, two greens, blue
    path = write_raw(tmp_path / "a.ARQ", data.tobytes(), {262: 34892, 277: 4}, make="SONY", model="ILCE-7RM3")

    levels = read_frame(path).levels

    assert levels.counts[8, 8].tolist() == [2512, 4512, 3512]


def test_phase_one_loses_its_black_level_and_keeps_its_samples(tmp_path):
    stored = mosaic(20000 * NEUTRAL) + 1024
    stored[:8, :8] = 0xFFFC
    floats = struct.pack("<3f", *1 / NEUTRAL)
    entries = {0x108: SIZE[1], 0x109: SIZE[0], 0x10C: SIZE[1], 0x10D: SIZE[0], 0x10E: 0, 0x10F: 24, 0x21D: 1024}
    table = b"".join(struct.pack("<4I", code, 4, 4, value) for code, value in (entries | {0x107: 12}).items())
    path = tmp_path / "a.IIQ"
    start = b"IIIICwaR" + struct.pack("<I", 24 + stored.nbytes) + floats
    path.write_bytes(start + stored.tobytes() + struct.pack("<2I", len(entries) + 1, 0) + table)

    levels = read_frame(path).levels

    assert levels.counts[8:, :, 0] - levels.black == pytest.approx(stored[8:] - 1024, abs=1)
    assert (levels.counts[:8, :8] >= levels.clip).all()


def test_high_efficiency_raws_are_named(tmp_path, cli):
    path = write_raw(tmp_path / "a.NEF", b"\xff\x10\xff\x50" + bytes(5000), {259: 34713}, model="NIKON Z 8")

    assert cli("merge", path).refused("High Efficiency", "DNG Converter")


def test_an_unknown_coding_is_not_called_damaged_but_a_cut_file_is(tmp_path, cli):
    whole = write_raw(tmp_path / "a.ARW", bytes(5000), {259: 31000}, make="SONY", model="ILCE-99")
    (tmp_path / "b.ARW").write_bytes(whole.read_bytes()[:3000])

    assert cli("merge", whole).refused("ILCE-99", "compression 31000", "DNG Converter")
    assert cli("merge", tmp_path / "b.ARW").refused("truncated")


def relative_note(header, tags, start=0):
    """A maker note whose offsets count from `start` bytes before it."""
    block = io.BytesIO()
    block.write(bytes(start) + header)
    ifd.append(block, tags)
    return block.getvalue()[start:]


def olympus_note(header):
    equipment = {0x2010: Tag.of(13, len(header) + 18)}
    return relative_note(relative_note(header, equipment), {0x203: Tag.of_text("M.12-40mm F2.8")})


NOTES = {
    "18-55mm f/3.5-5.6": ("NIKON", lambda start: nikon_note(NIKON_LENS)),
    "EF50mm f/1.8": ("Canon", lambda start: relative_note(b"", {0x95: Tag.of_text("EF50mm f/1.8")}, start)),
    "LUMIX G 20": ("Panasonic", lambda at: relative_note(b"Panasonic\0\0\0", {0x51: Tag.of_text("LUMIX G 20")}, at)),
    "M.12-40mm F2.8": ("OLYMPUS", lambda start: olympus_note(b"OLYMPUS\0II\3\0")),
    "M.12-40mm": ("OM Digital", lambda start: olympus_note(b"OM SYSTEM\0\0\0II\4\0")),
}


def noted(make, note):
    block = io.BytesIO()
    ifd.begin(block)
    ifd.finish(block, {271: Tag.of_text(make)}, {34665: {37500: Tag(UNDEFINED, note(8 + 18))}})
    return block.getvalue()


@pytest.mark.parametrize("lens", NOTES)
def test_the_lens_is_found_in_each_maker_s_note_and_damage_does_no_harm(lens):
    data, rng = noted(*NOTES[lens]), np.random.default_rng(0)

    assert exif.read_directories(io.BytesIO(data)).maker.lens.startswith(lens)
    assert exif.read_preview(b"\xff\xd8\xff\xe1\0\0Exif\0\0" + data).maker.lens.startswith(lens)
    for _ in range(500):
        broken = np.frombuffer(data, np.uint8).copy()
        broken[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        exif.read_directories(io.BytesIO(broken.tobytes()))


@pytest.mark.parametrize(("size", "dtype"), [((768, 1024), "u1"), ((1536, 2048), "<u2"), ((1536, 2048), ">u2")])
def test_a_headerless_dump_obeys_the_pattern_and_levels_given(tmp_path, size, dtype):
    light, white = np.array([0.2, 0.5, 0.3]), 240 if dtype == "u1" else 4000
    counts = 16 + (white - 16) * light[cfa.tiled(cfa.parse("GRBG"), size)[..., 0]]
    np.rint(np.random.default_rng(0).normal(counts, 1)).astype(dtype).tofile(tmp_path / "dump.raw")

    burst = burstfuse.Burst.from_files(tmp_path, cfa="GRBG", black=16, white=white)

    result = burstfuse.merge(burst, crop=(0, 0, 64, 64))
    assert srgb_encode(result.rgb.mean((0, 1))) == pytest.approx(srgb_encode(light), abs=0.005)
    assert "going by its length" in result.summary.notes[0]


def test_a_headerless_dump_that_is_given_no_pattern_says_that_one_was_guessed(tmp_path):
    (tmp_path / "dump.raw").write_bytes(bytes(768 * 1024))

    assert "--cfa" in read_frame(tmp_path / "dump.raw").notes[0]


def test_a_dump_of_unknown_size_is_refused_with_a_way_in(tmp_path, cli):
    (tmp_path / "dump.raw").write_bytes(bytes(12346))

    assert cli("merge", tmp_path, "--cfa", "RGGB").refused("no header", "from_arrays")
