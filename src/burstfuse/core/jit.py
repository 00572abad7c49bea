"""How every numba function here is compiled, and two aids to vectorising them."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

# Cached on disk, so that only the first run compiles; free of the GIL, so that threads share the cores.
# The fast-math flags allow vectorising but keep NaN and infinity meaningful.
jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})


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
