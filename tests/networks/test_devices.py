"""A merge copes with its GPU, and leaves its caller's PyTorch as it was."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import burstfuse
from burstfuse.networks.base import Network


@pytest.fixture(params=["unusable", "full"])
def failing_gpu(request, monkeypatch):
    def moved(network, device):
        if request.param == "unusable":
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, ...")
        network.render = fails
        return network

    def fails(cloud, window):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    plain = Network.to
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(Network, "to", lambda self, *where, **how: moved(self, *where) if where else plain(self, **how))


def test_auto_falls_back_to_the_processor_and_says_so(folder, failing_gpu):
    auto, cpu = (burstfuse.merge(folder, model="bpn", device=device) for device in ("auto", "cpu"))

    assert np.array_equal(auto.rgb, cpu.rgb)
    (note,) = set(auto.summary.notes) - set(cpu.summary.notes)
    assert "CUDA" in note
    assert "processor" in note


def test_a_gpu_that_was_asked_for_by_name_fails_in_one_line(folder, failing_gpu, cli):
    assert cli("merge", folder, "--device", "cuda").refused("CUDA", "--device cpu")


def test_overlapping_merges_leave_the_callers_threads_alone(folder):
    def count():
        with ThreadPoolExecutor(1) as fresh:
            return fresh.submit(torch.get_num_threads).result()

    def merge(n):
        burstfuse.merge(folder, model="bpn", device="cpu", progress=lambda *step: seen.add(torch.get_num_threads()))

    before, seen = torch.get_num_threads(), set()
    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(3, initializer=torch.get_num_threads) as pool:
            list(pool.map(merge, range(6)))

        assert (count(), torch.get_num_threads(), seen) == (3, 3, {3})
    finally:
        torch.set_num_threads(before)
