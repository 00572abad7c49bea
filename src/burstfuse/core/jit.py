"""How every numba function here is compiled, and two aids to vectorising them."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

# Free of the GIL, so that threads share the cores. The fast-math flags allow vectorising but keep NaN and infinity
# meaningful.
_compiler = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})


def jit(function: Callable[..., Any]) -> Any:
    """Cached on disk wherever that is safe, so that only the first run compiles."""
    with suppress(RuntimeError):  # neither the package's folder nor a home folder can be written to
        return _compiler(cache=True)(function)
    if folder := private_folder():
        settings: Any = numba.config
        usual, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            with suppress(RuntimeError):
                return _compiler(cache=True)(function)
        finally:
            settings.CACHE_DIR = usual
    return _compiler()(function)


def private_folder() -> Path | None:
    """A lasting folder among the temporary files that no other user can fill or swap: a cache is code that we run."""
    if sys.platform == "win32":
        return None
    with suppress(OSError):
        folder = Path(tempfile.gettempdir()).resolve() / f"burstfuse-cache-{os.geteuid()}"
        for above in map(Path.stat, folder.parents):
            shared = above.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not above.st_mode & stat.S_ISVTX
            if shared or above.st_uid not in (0, os.geteuid()):
                return None
        folder.mkdir(stat.S_IRWXU, exist_ok=True)
        found = folder.lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and found.st_mode & 0o777 == stat.S_IRWXU:
            return folder
    return None


@jit
def run_end(items: np.ndarray, start: np.int64, item: np.integer) -> np.int64:
    """Where `items` first differ from `item`, from `start` on."""
    at = np.uint64(start)
    while at + np.uint64(32) <= len(items):
        other = False
        for k in range(np.uint64(32)):
            other |= items[at + k] != item
        if other:
            break
        at += np.uint64(32)
    while at < len(items) and items[at] == item:
        at += np.uint64(1)
    return np.int64(at)


def _add_four(typing, array, at, scale, a, b, c, d):  # type: ignore[no-untyped-def]
    """Add `scale` * (a, b, c, d) to a flat float32 array, as one instruction. Numba would use four."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        array, at, scale, *terms = arguments
        four = ir.VectorType(ir.FloatType(), 4)
        vector = scales = ir.Constant(four, ir.Undefined)
        for lane, term in enumerate(terms):
            vector = builder.insert_element(vector, term, ir.IntType(32)(lane))
            scales = builder.insert_element(scales, scale, ir.IntType(32)(lane))
        data = context.make_array(signature.args[0])(context, builder, array).data
        place = builder.bitcast(builder.gep(data, [at]), four.as_pointer())
        builder.store(builder.fadd(builder.load(place, align=4), builder.fmul(vector, scales)), place, align=4)

    return numba.void(array, numba.uint64, *[numba.float32] * 5), generate


add_four: Any = intrinsic(_add_four)
