"""Simulated scenes, bursts and files for the tests."""

import struct
from functools import cache

import cv2
import numpy as np
import tifffile

import burstfuse
from burstfuse.core import cfa, metrics
from burstfuse.core.colour import srgb_encode
from burstfuse.core.noise import NoiseModel
from burstfuse.demo.scene import draw_scene
from burstfuse.files import ifd
from burstfuse.files.opcodes import Opcode, encode_list
from burstfuse.simulate import shoot
from burstfuse.simulate.shoot import NEUTRAL, SRGB_TO_CAMERA

SIZE, MARGIN = (144, 192), 24
QUIET, USUAL = NoiseModel.of(1e-4, 1e-7), NoiseModel.of(4e-3, 1e-4)
INNER = np.s_[8:-8, 8:-8]


def padded(size):
    return size[0] + 2 * MARGIN, size[1] + 2 * MARGIN


@cache
def _texture(size, seed):
    rng = np.random.default_rng(seed)
    height, width = padded(size)
    canvas = np.full((2 * height, 2 * width, 3), 110, np.uint8)
    for radius in np.sort(3 / rng.uniform(0.06, 1, height * width // 30))[::-1]:
        colour = (rng.uniform(30, 200) + rng.normal(0, 14, 3)).clip(0, 255).tolist()
        cv2.circle(canvas, rng.integers(0, (2 * width, 2 * height)).tolist(), int(radius), colour, -1, cv2.LINE_AA)
    small = cv2.resize(cv2.GaussianBlur(canvas, (0, 0), 1), (width, height), interpolation=cv2.INTER_AREA)
    return shoot.to_camera(small)


def texture(size=SIZE, seed=0):
    """Overlapping discs, with detail everywhere and at every scale, as linear camera RGB."""
    return _texture(size, seed).copy()


def still_life(size=SIZE):
    return 0.8 * shoot.to_camera(draw_scene(*padded(size)))


def flat(colour, size=SIZE):
    return np.full((*padded(size), 3), colour, np.float32)


def truth(world):
    return world[MARGIN:-MARGIN, MARGIN:-MARGIN]


def mosaics(worlds, count=1, noise=USUAL, *, shake=2.0, turn=0.0, seed=0, colours=cfa.RGGB, shifts=None):
    """Frames of one world, or of a list of worlds. The first is not moved."""
    worlds = worlds if isinstance(worlds, list) else [worlds] * count
    rng = np.random.default_rng(seed)
    frames = []
    for n, world in enumerate(worlds):
        hand = rng.normal(0, (shake, shake, turn)) * (n > 0)
        shift = hand[:2] if shifts is None else shifts[n]
        size = truth(world).shape[:2]
        frames.append(shoot.expose(world, size, noise, rng, shift=shift, turn_deg=hand[2], colours=colours))
    return frames


def burst(frames, noise=USUAL, pattern="RGGB", **extra):
    return burstfuse.Burst.from_arrays(frames, cfa=pattern, noise=noise, **extra)


def merged(frames, noise=USUAL, pattern="RGGB", **options):
    return burstfuse.merge(burst(frames, noise, pattern), **{"reference": 0} | options)


def displayed(rgb):
    return srgb_encode(rgb @ np.linalg.inv(SRGB_TO_CAMERA).T)


def psnr(rgb, expected, where=INNER):
    return metrics.psnr(displayed(rgb)[where], displayed(expected)[where])


def balanced(rgb):
    """The mean colour of an area, white-balanced."""
    return rgb.reshape(-1, 3).mean(0, float) / NEUTRAL


def write_frames(folder, frames, tags=(), names=None):
    """`tags` is a list for all frames, or a function of the frame's number."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / name for name in names or [f"frame_{n}.dng" for n in range(len(frames))]]
    for n, (path, frame) in enumerate(zip(paths, frames, strict=True)):
        shoot.write_mosaic(path, frame, tags(n) if callable(tags) else tags)
    return paths


def write_dng(path, data, tags=(), photometric=34892, **options):
    """Any picture as a DNG with the simulated camera's colours, and no other tags unless given."""
    rationals = [
        [n for value in array.ravel() for n in (round(value * 1e4), 10000)] for array in (shoot.XYZ_TO_CAMERA, NEUTRAL)
    ]
    usual = [(50706, "B", 4, (1, 4, 0, 0)), (50721, "2i", 9, rationals[0]), (50728, "2I", 3, rationals[1])]
    extra = {tag[0]: tag for tag in [*usual, *tags]}
    if data.ndim == 3:
        options.setdefault("planarconfig", "contig")
    tifffile.imwrite(
        path, data, photometric=photometric, subfiletype=0, metadata=None, extratags=list(extra.values()), **options
    )
    return path


def noise_tag(noise):
    return (51041, "d", 2, (float(noise.shot[1]), float(noise.read[1])))


def exposure_tag(seconds):
    return (33434, "2I", 1, (round(seconds * 100000), 100000))


def opcode_tag(number, *opcodes):
    """`opcodes` are each an id, a body and perhaps flags."""
    data = encode_list([Opcode(kind, 0x01030000, sum(flags), body).encoded() for kind, body, *flags in opcodes])
    return ({1: 51008, 2: 51009, 3: 51022}[number], 7, len(data), data)


def area(size, top=0, left=0, pitch=1, planes=1):
    return struct.pack(">8I", top, left, *size, 0, planes, pitch, pitch)


def gain_map(size, grid, top=0, left=0, pitch=1):
    spacing = [1 / (n - 1) for n in grid.shape]
    return 9, area(size, top, left, pitch) + struct.pack(">2I4dI", *grid.shape, *spacing, 0, 0, 1) + grid.astype(
        ">f4"
    ).tobytes()


def warp(*rows):
    return 1, struct.pack(f">I{6 * len(rows) + 2}d", len(rows), *np.ravel(rows), 0.5, 0.5)


def warp_2(*rows, valid=(0, 1), reciprocal=False):
    """`rows` are the factors of r^0, r^1 and so on."""
    terms = [[*row, *[0] * (17 - len(row)), *valid] for row in rows]
    return 14, struct.pack(f">I{19 * len(rows) + 2}dI", len(rows), *np.ravel(terms), 0.5, 0.5, reciprocal)


def dng_tags(path):
    """IFD0 and the raw directory of a DNG that burstfuse wrote."""
    with path.open("rb") as file:
        first = ifd.read(file)
        return first, ifd.read_linked(file, first, 330)


def add_directories(path, **linked):
    """Give a TIFF-like file `exif` and `gps` directories."""
    with path.open("rb+") as file:
        first = ifd.read(file)
        file.seek(0, 2)
        ifd.finish(file, first, {{"exif": 34665, "gps": 34853}[name]: tags for name, tags in linked.items()})


def remapped(world, move):
    """`world` seen through a lens: `move` takes positions (x, y) from the centre, and a colour, to where they look."""
    grid = np.indices(world.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    centre = (np.float32(world.shape[1::-1]) - 1) / 2
    planes = [
        cv2.remap(
            world[..., c].copy(),
            np.float32(centre + move(grid - centre, c)),
            None,
            cv2.INTER_LANCZOS4,
            borderMode=cv2.BORDER_REFLECT,
        )
        for c in range(3)
    ]
    return np.dstack(planes)
