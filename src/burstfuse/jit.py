"""How every numba function here is compiled."""

import numba

# Cached on disk, so that only the first run compiles; free of the GIL, so that threads share the cores.
# The fast-math flags allow vectorising but keep NaN and infinity meaningful.
jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
