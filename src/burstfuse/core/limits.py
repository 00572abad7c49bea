"""The largest and smallest jobs accepted. All are checked on headers, before any pixel is decoded."""

from burstfuse.core.errors import BurstError

MOST_FRAMES = 1000
MOST_PIXELS = 400_000_000  # in a frame, and in the output
LONGEST_SIDE = 32_000  # of a frame
SHORTEST_SIDE = 16


def check_frame_size(name: str, size: tuple[int, int]) -> None:
    height, width = size
    if height * width > MOST_PIXELS or max(size) > LONGEST_SIDE:
        raise BurstError(
            f"{name}: has {width} x {height} pixels, past the limit of {MOST_PIXELS // 10**6} MP and "
            f"{LONGEST_SIDE} a side. Cut it into parts or, if it should be smaller, copy the file again."
        )
    if min(size) < SHORTEST_SIDE:
        raise BurstError(f"{name}: only {width} x {height} pixels. Give frames of at least {SHORTEST_SIDE} a side.")


def check_frame_count(name: str, count: int) -> None:
    if count > MOST_FRAMES:
        raise BurstError(
            f"{name}: {count} frames, past the limit of {MOST_FRAMES}. Pick fewer, or use `burstfuse batch`."
        )


def check_output_size(name: str, size: tuple[int, int], remedy: str = "Lower the scale, or crop.") -> None:
    if size[0] * size[1] > MOST_PIXELS:
        raise BurstError(
            f"{name}: the output would have {size[0] * size[1] / 1e6:.0f} MP, past the limit of "
            f"{MOST_PIXELS // 10**6} MP. {remedy}"
        )
