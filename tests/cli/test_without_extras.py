"""A plain install, in which neither PyTorch nor Dask can be imported."""

import subprocess
import sys

import pytest

WITHOUT = (
    "import sys; sys.modules.update(torch=None, distributed=None, demosaicnet=None, lensfunpy=None, OpenEXR=None)\n"
)


def python(script, *arguments):
    command = [sys.executable, "-c", WITHOUT + script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def burstfuse(line):
    return python("from burstfuse.cli import main; main()", *line.split())


@pytest.fixture(autouse=True)
def beside_the_burst(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)


@pytest.mark.parametrize(
    "lines",
    [
        ["demo", "score burstfuse-demo/before_after.png burstfuse-demo/before_after.png"],
        ["merge burst --report report.html -o out.jpg", "batch burst", "info burst", "kernels burst --at 30,30"],
        ["merge burst --model average -o a.dng", "merge burst --model wronski -o b.dng"],
    ],
)
def test_a_photographer_needs_no_extra(lines):
    for line in lines:
        done = burstfuse(line)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("line", "extra"), [("merge burst --lens-profile", "lens"), ("merge burst -o a.exr", "exr")])
def test_lens_profiles_and_openexr_name_their_extras(line, extra):
    assert f'pip install ".[{extra}]"' in burstfuse(line).stderr


def test_scattered_samples_need_no_extra():
    done = python(
        "import numpy as np, burstfuse\n"
        "rng, count = np.random.default_rng(0), 3000\n"
        "at, colour = rng.uniform(0, 32, (count, 2)), rng.integers(0, 3, count)\n"
        "samples = burstfuse.Samples(at, np.full(count, 0.5), colour, np.full(count, 1e-4))\n"
        "print(burstfuse.reconstruct(samples, (32, 32)).mean())"
    )

    assert float(done.stdout or "nan") == pytest.approx(0.5, abs=0.02), done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "train fast burst -o new.safetensors",
        "evaluate burst",
        "reproduce ckn1 --train burst --test burst",
        "export old.safetensors -o new.safetensors",
        "merge burst --model ckn",
        "kernels burst --at 30,30 --model bpn",
        "demo --model bpn",
        "merge burst --device cuda",
        "batch burst --device cuda",
        "batch burst --scheduler unused",
    ],
)
def test_what_needs_an_extra_says_in_one_line_how_to_install_it(line):
    done = burstfuse(line)

    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert f'pip install ".[{"cluster" if "scheduler" in line else "research"}]"' in message
