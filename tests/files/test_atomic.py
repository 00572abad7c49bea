"""Writing beside other runs, and what is never replaced."""

import errno
import os

import numpy as np
import pytest

import burstfuse
from burstfuse import BurstError
from burstfuse.files import atomic


@pytest.mark.parametrize("hard_links", [True, False])
def test_of_two_writers_the_first_to_finish_keeps_the_name(tmp_path, monkeypatch, hard_links):
    def as_on_exfat(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not hard_links:
        monkeypatch.setattr(os, "link", as_on_exfat)
    path = tmp_path / "out.jpg"

    with pytest.raises(BurstError, match="exists already"), atomic.replacing(path, force=False) as slow:
        slow.write_text("slow")
        with atomic.replacing(path, force=False) as quick:
            quick.write_text("quick")

    assert [file.read_text() for file in tmp_path.iterdir()] == ["quick"]


def test_only_a_dead_writer_loses_its_temporary_file(tmp_path):
    path = tmp_path / "out.jpg"

    with atomic.replacing(path) as live:
        live.with_name(live.name.replace(".part", "0.part")).touch()
        atomic.remove_leftovers(path)
        assert list(tmp_path.glob("*.part")) == [live]

    assert list(tmp_path.iterdir()) == [path]


def test_the_remedy_fits_the_cause(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(BurstError, match="A file stands where its folder should be"):
        atomic.check_writable(tmp_path / "file" / "out.jpg", force=False)


@pytest.mark.parametrize("remains", [b"II*\0\xff\xff\xff\0pixels", bytes(512)])
def test_force_spares_an_original_that_has_lost_its_tags(folder, cli, tmp_path, remains):
    (damaged := tmp_path / "original.DNG").write_bytes(remains)

    assert cli("merge", folder, "-o", damaged, "--force").refused("original.DNG", "never")
    assert damaged.read_bytes() == remains


def test_the_demo_never_replaces_frames_that_it_did_not_make(folder, cli):
    assert cli("demo", "-o", folder.parent, "--force").refused("frame_0.dng", "never")


def test_what_is_no_path_or_switch_is_refused(folder, tmp_path):
    result = burstfuse.merge(folder, model="average")

    for wrong in (None, 3, b"out.jpg", [None], "", "a\0.jpg"):
        for call in (result.save, result.save_report, burstfuse.merge, burstfuse.Burst.from_files):
            with pytest.raises(BurstError, match="not a path"):
                call(wrong)
    with pytest.raises(BurstError, match="from_arrays"):
        burstfuse.Burst.from_files([np.zeros((32, 32))])
    with pytest.raises(BurstError, match="keep_private"):
        result.save(tmp_path / "out.jpg", keep_private="no")
