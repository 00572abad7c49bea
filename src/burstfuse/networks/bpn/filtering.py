"""Filtering a burst with kernels that are mixed from a basis (BPN, Eq. 2 to 5).

Frames are (N, T, H, W) and a basis is (N, B, T, K, K), where N counts examples and their colours. Kernels are applied
as correlations, and the frames are mirrored at their edges.
"""

import torch
from torch import Tensor
from torch.nn import functional

BLOCK = 64  # side of the pieces that are transformed


def mirrored(frames: Tensor, side: int) -> Tensor:
    small = min(frames.shape[2:]) <= side // 2
    return functional.pad(frames, (side // 2,) * 4, "replicate" if small else "reflect")


def direct_responses(frames: Tensor, basis: Tensor) -> Tensor:
    """The inner sum of Eq. 4: (N, B, H, W), the burst filtered by each basis kernel."""
    padded = mirrored(frames, basis.shape[-1])
    if frames.is_cuda:  # there, one large product beats many small convolutions
        patches = padded.unfold(2, frames.shape[2], 1).unfold(3, frames.shape[3], 1).flatten(4).flatten(1, 3)
        return (basis.flatten(2) @ patches).unflatten(2, frames.shape[2:])
    return torch.cat([functional.conv2d(burst[None], kernels) for burst, kernels in zip(padded, basis, strict=True)])


def fourier_responses(frames: Tensor, basis: Tensor) -> Tensor:
    """Eq. 5: the same by transforms. With overlapping blocks, kernels are transformed only at a block's size."""
    side, (count, _, height, width) = basis.shape[-1], frames.shape
    step = BLOCK - side + 1
    padded = functional.pad(mirrored(frames.float(), side), (0, -width % step, 0, -height % step))
    blocks = padded.unfold(2, BLOCK, step).unfold(3, BLOCK, step)
    rows, columns = blocks.shape[2:4]
    spectra = torch.fft.rfft2(blocks.flatten(2, 3)).contiguous()
    responses = frames.new_empty(count, basis.shape[1], rows, step, columns, step, dtype=torch.float32)
    for n in range(count):
        for b, kernel in enumerate(basis[n].float()):  # one at a time, which the cache can hold
            spectrum = torch.fft.rfft2(kernel, (BLOCK, BLOCK)).conj_physical()
            product = spectrum[0] * spectra[n, 0]
            for frame in range(1, len(kernel)):
                product.addcmul_(spectrum[frame], spectra[n, frame])
            filtered = torch.fft.irfft2(product, (BLOCK, BLOCK))[:, :step, :step]
            responses[n, b] = filtered.unflatten(0, (rows, columns)).transpose(1, 2)
    return responses.view(count, -1, rows * step, columns * step)[..., :height, :width]


def pixel_kernels(basis: Tensor, coefficients: Tensor) -> Tensor:
    """Eq. 3 at one pixel: (..., B, T, K, K) and (B,) -> (..., T, K, K)."""
    return torch.einsum("...btyx,b->...tyx", basis, coefficients)


def rank(basis: Tensor) -> int:
    """Table 3: how many of the (B, ...) kernels are linearly independent, to the precision of float32."""
    return int(torch.linalg.matrix_rank(basis.flatten(1).float()))


def overlap(first: Tensor, second: Tensor) -> float:
    """Table 3: 0 for bases that share nothing, and a half for bases that span the same kernels."""
    return 1 - rank(torch.cat([first, second])) / (rank(first) + rank(second))
