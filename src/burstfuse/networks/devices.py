"""Where a network runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, Thread

import torch

from burstfuse.core.errors import BurstError

_GPU, _THREADS = Lock(), Lock()


def pick_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind in present if present[kind]))
    if not present.get(name):
        raise BurstError(f"Device {name}: PyTorch finds none on this machine. Use auto or cpu.")
    return torch.device(name)


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """Threads take turns on a GPU: it has one memory for all of them, and Apple's is not safe to share."""
    with one_thread() if device.type == "cpu" else _GPU, torch.inference_mode(), mixed_precision(device):
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For the calling thread alone. While our own threads fill the cores, PyTorch's would only wait for each other."""
    with _THREADS:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        # That has also set the count that new threads start with, which is the caller's business.
        restorer = Thread(target=torch.set_num_threads, args=(threads,))
        restorer.start()
        restorer.join()
    try:
        yield
    finally:
        with _THREADS:
            torch.set_num_threads(threads)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware computes in it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        avx512 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = avx512 and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
