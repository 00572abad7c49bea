"""Whole shoots."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import scenes
from scenes import mosaics, texture

from burstfuse.files.read import read_frame

SMALL = (96, 128)


def shoot(folder, first, count, seed, second, lights=None, tags=()):
    frames = mosaics([texture(SMALL, seed) * light for light in lights or [1] * count], seed=first)
    taken = (36867, "s", 0, f"2026:06:01 12:{second // 60:02}:{second % 60:02}")
    return scenes.write_frames(folder, frames, [taken, *tags], [f"IMG_{first + n}.DNG" for n in range(count)])


@pytest.fixture
def card(tmp_path):
    for n in range(4):
        shoot(tmp_path / "card", 10 * n, 2, seed=n, second=60 * n)
    return tmp_path / "card"


def records(outcome):
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_bursts_are_told_apart_by_time_camera_lens_and_view(tmp_path, cli):
    card = tmp_path / "card"
    expected = [
        shoot(card / "100", 8, 3, seed=0, second=0),
        shoot(card / "100", 11, 2, seed=1, second=1),  # at once, but another view
        shoot(card / "100", 13, 3, seed=1, second=30, lights=[1, 0.25, 4]),  # the same view, later, as a bracket
        shoot(card / "100", 16, 2, seed=1, second=31, tags=[(37386, "2I", 1, (50, 1))]),  # zoomed
        shoot(card / "100", 18, 1, seed=2, second=90) + shoot(card / "101", 19, 1, seed=2, second=91),  # across folders
        shoot(card / "other", 8, 2, seed=0, second=0, tags=[(272, "s", 0, "Second body")]),
    ]
    shoot(card / ".Trashes", 1, 1, seed=0, second=0)

    outcome = cli("batch", card, "-o", tmp_path / "out", "--dry-run", "--json")

    assert [record["inputs"] for record in records(outcome)] == [list(map(str, paths)) for paths in expected]
    assert len({record["outputs"][0] for record in records(outcome)}) == len(expected)
    assert not (tmp_path / "out").exists()


def test_a_bad_burst_is_reported_and_the_rest_go_on(card, tmp_path, cli):
    (card / "IMG_50.DNG").write_bytes(b"II*\0")
    shoot(card, 11, 1, seed=1, second=60, tags=[(33422, "B", 4, (2, 1, 1, 0))])

    outcome = cli("batch", card, "-o", tmp_path / "out", "--json")

    assert outcome.code == 1
    assert [record["status"] for record in records(outcome)] == ["failed", "merged", "failed", "merged", "merged"]
    assert "IMG_50.DNG" in outcome.err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"IMG_{n}_merged.dng" for n in (0, 20, 30)]


def test_a_second_run_skips_its_own_work_but_not_a_namesake(card, cli):
    formats = [x for name in ("dng", "jpg", "png", "tif") for x in ("--format", name)]
    assert cli("batch", card, *formats).code == 0
    (card / "IMG_10_merged.jpg").unlink()
    shoot(card, 20, 2, seed=7, second=125)  # another card, with the same names

    outcome = cli("batch", card, "--json", *formats)

    assert [record["status"] for record in records(outcome)] == ["skipped", "merged", "failed", "skipped"]
    assert "--force" in outcome.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_batch_goes_on_and_leaves_nothing_half_written(card, tmp_path, cli, stop):
    out = tmp_path / "out"
    # The signal arrives as the second output is being written.
    script = (
        "import os, signal, time; from burstfuse.cli import main; calls = []\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def fsync(file):\n"
        "    calls.append(file)\n"
        f"    if len(calls) == 2: os.kill(os.getpid(), signal.{stop}); time.sleep(0.5)\n"
        "os.fsync = fsync\n"
        "main()"
    )
    stopped = subprocess.run([sys.executable, "-c", script, "batch", card, "-o", out], capture_output=True, text=True)
    assert stopped.returncode in (130, -signal.SIGKILL)
    assert "Traceback" not in stopped.stderr

    statuses = [record["status"] for record in records(cli("batch", card, "-o", out, "--json"))]

    assert (statuses[0], statuses[-1]) == ("skipped", "merged")
    assert sorted(path.name for path in out.iterdir()) == [f"IMG_{n}_merged.dng" for n in (0, 10, 20, 30)]


def test_ctrl_c_during_a_compiled_call_stops_the_batch(card, cli, monkeypatch):
    def interrupted(*arguments):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("burstfuse.fusion.pipeline.run", interrupted)

    assert cli("batch", card)[:2] == (130, "")


def test_a_cluster_finishes_the_batch_though_a_worker_is_killed(card, tmp_path, cli):
    distributed = pytest.importorskip("distributed")
    out = tmp_path / "out"

    def kill_a_busy_worker(client):
        processes = client.run(os.getpid)
        for _ in range(3000):
            for worker, tasks in client.processing().items():
                if tasks:
                    os.kill(processes[worker], signal.SIGKILL)
                    return True
            time.sleep(0.02)

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**settings) as cluster, cluster.get_client() as client, ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_a_busy_worker, client)
        outcome = cli("batch", card, "-o", out, "--json", "--scheduler", cluster.scheduler_address)
        assert killed.result()

    assert outcome.code == 0
    assert [record["status"] for record in records(outcome)] == ["merged"] * 4
    assert cli("batch", card, "-o", tmp_path / "local").code == 0
    for path in (tmp_path / "local").iterdir():
        here, there = (read_frame(file).levels.counts / 65535 for file in (path, out / path.name))
        assert scenes.psnr(here, there) > 50
