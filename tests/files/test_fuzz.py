"""Damaged input gives a refusal or a sound result, and never another exception."""

import io
import struct

import numpy as np
import pytest
import scenes

import burstfuse
from burstfuse import BurstError
from burstfuse.core.tags import Tag
from burstfuse.files import ifd
from burstfuse.files.read import read_frame

SIZE = (24, 32)
OPCODES = [
    scenes.warp([1, -0.05, 0.01, 0, 0, 0]),
    (*scenes.warp_2([1, 0.01, -0.05], reciprocal=True), 1),
    (2, struct.pack(">I6d", 1, 1, 0, 0, 0, 0.5, 0.5)),
    (3, struct.pack(">7d", 0.5, 0.25, 0, 0, 0, 0.5, 0.5)),
    (4, struct.pack(">2I", 9000, 0)),
    (5, struct.pack(">3I2I4I", 0, 1, 1, 9, 9, 4, 5, 6, 7)),
    (7, scenes.area(SIZE) + struct.pack(">I3H", 3, 0, 100, 9000)),
    (8, scenes.area(SIZE) + struct.pack(">I3d", 2, 0, 0.5, 0.5)),
    scenes.gain_map(SIZE, np.full((2, 3), 1.5), pitch=2),
    (10, scenes.area(SIZE) + struct.pack(">I24f", 24, *[0.01] * 24)),
    (13, scenes.area(SIZE) + struct.pack(">I32f", 32, *[0.9] * 32)),
]


def damaged(data, rng, reach=None):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(reach or len(data)))
        junk = [rng.bytes(1), b"\xff" * 4, bytes(4), b"\x7f\xf0", b"\x01"][rng.integers(5)]
        data[at : at + len(junk)] = junk
    return bytes(data[: rng.integers(len(data))] if rng.random() < 0.1 else data)


def outcome(path, deep):
    try:
        frame = read_frame(path)
        if deep:
            result = burstfuse.merge(burstfuse.Burst((frame,)))
            assert np.isfinite(result.rgb).all()
            for suffix in (".dng", ".jpg"):
                result.save(path.with_name("out" + suffix), force=True)
    except BurstError as error:
        assert path.name in str(error)
        return "refused"
    assert all(np.isfinite(entry.gain(np.zeros((1, 2)))).all() for entry in frame.lens.shading)
    return "read"


@pytest.mark.parametrize("number", [1, 2, 3])
def test_damaged_opcode_lists(tmp_path, number):
    rng = np.random.default_rng(number)
    frames, seen = scenes.mosaics(scenes.texture(SIZE)), set()
    for trial in range(250):
        code, kind, _, data = scenes.opcode_tag(number, *(OPCODES[n] for n in rng.integers(len(OPCODES), size=2)))
        data = damaged(data, rng) + b"\0"
        (path,) = scenes.write_frames(tmp_path, frames, [(code, kind, len(data), data)])
        seen.add(outcome(path, deep=trial % 8 == 0))

    assert seen == {"read", "refused"}


def test_damaged_dng_headers(tmp_path):
    rng = np.random.default_rng(0)
    tags = [
        scenes.noise_tag(scenes.USUAL),
        scenes.exposure_tag(0.01),
        (50719, "H", 2, (2, 2)),
        (50720, "H", 2, (20, 20)),
        (50718, "2I", 2, (3, 2, 1, 1)),
        (51125, "2I", 4, (0, 1, 1, 8, 1, 1, 7, 8)),
    ]
    (path,) = scenes.write_frames(tmp_path, scenes.mosaics(scenes.texture(SIZE)), [*tags, (50730, "2i", 1, (1, 2))])
    original, seen = path.read_bytes(), set()
    for trial in range(500):
        path.write_bytes(damaged(original, rng, len(original) - 2 * SIZE[0] * SIZE[1]))
        seen.add(outcome(path, deep=trial % 4 == 0))

    assert seen == {"read", "refused"}


def test_directories_round_trip_and_survive_damage():
    rng = np.random.default_rng(0)
    for _ in range(300):
        kinds = rng.choice(list(ifd.ELEMENTS), 6).tolist()
        tags = {int(rng.integers(65536)): Tag.of(kind, rng.integers(100, size=rng.integers(1, 6))) for kind in kinds}
        file = io.BytesIO()
        ifd.begin(file)
        ifd.finish(file, tags, {})

        assert ifd.read(file) == tags
        assert all(
            len(tag.numbers) == tag.length for tag in ifd.read(io.BytesIO(damaged(file.getvalue(), rng))).values()
        )
