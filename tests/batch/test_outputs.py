"""Every photo ends in an output or in a message, and a second run knows what the first did."""

import hashlib
import json
import os
import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import unquote

import pytest
import scenes
from PIL import Image
from scenes import mosaics, texture

import burstfuse
from burstfuse.batch import grouping, jobs, labels
from burstfuse.core.frame import Header
from burstfuse.core.tags import Tag
from burstfuse.files.read import read_header
from burstfuse.fusion.options import Options

GPS = 34853


def photos(folder, *names):
    """A minute apart."""
    for minute, name in enumerate(names):
        taken = (36867, "s", 0, f"2026:06:01 12:{minute:02}:00")
        path = folder / name
        scenes.write_frames(path.parent, mosaics(texture((48, 64)), seed=minute), [taken], [path.name])


def batch(cli, *arguments):
    return [json.loads(line) for line in cli("batch", *arguments, "--json", "--model", "average").out.splitlines()]


def inputs(records, status):
    return sorted(Path(name).name for record in records if record["status"] == status for name in record["inputs"])


@pytest.mark.skipif(os.name == "nt", reason="making links needs a privilege")
def test_links_are_followed_each_photo_once_and_only_bins_are_skipped(tmp_path, cli):
    card = tmp_path / "card"
    photos(card, "../far/far.dng", "@home/at.dng", "$5/cheap.dng", "own/shift.ARQ", ".secret/hidden.dng")
    photos(card, "@eaDir/thumb.dng", "$RECYCLE.BIN/gone.dng")
    links = {"linked": "../far", "twice": "../far", "loop": ".", "a": "own", "up": "..", "lost.dng": "nowhere"}
    for name, target in links.items():
        (card / name).symlink_to(target)

    records = batch(cli, card, "--dry-run")

    assert inputs(records, "planned") == ["at.dng", "cheap.dng", "far.dng", "shift.ARQ"]
    assert [str(card / "own" / "shift.ARQ")] in [record["inputs"] for record in records]
    assert (inputs(records, "ignored"), inputs(records, "failed")) == ([".secret", "up"], ["lost.dng"])


def test_a_folder_that_cannot_be_listed_and_a_short_burst_are_named(tmp_path, cli, monkeypatch):
    def scandir(path, scandir=os.scandir):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    photos(tmp_path, "lone.dng", "locked/a.dng")
    monkeypatch.setattr(os, "scandir", scandir)

    outcome = cli("batch", tmp_path, "--min-frames", 2)

    assert outcome.code == 1
    assert "locked: cannot be listed" in outcome.err
    assert "lone.dng: fewer than --min-frames 2" in outcome.err


def test_no_two_outputs_are_one_file_on_any_disk():
    names = ["a.dng", "A.dng", "a.DNG", "a_dng.dng", "d/x.dng", "D/x.dng", "\xe9.dng", "e\u0301.dng", "plain.dng"]
    bursts = [[Header(str(Path("card", name)), (16, 16))] for name in names]

    outputs = [job.outputs[0] for job in jobs.plan(bursts, Path("card"), Path("out"), jobs.Settings(Options()))]

    assert len({unicodedata.normalize("NFC", str(path)).lower() for path in outputs}) == len(names)
    assert outputs[-1] == Path("out/plain_merged.dng")


@pytest.mark.parametrize(("stranger", "name"), [(0, "frame_0_merged_2.jpg"), (2, "frame_2_merged.jpg")])
def test_a_frame_that_the_merge_leaves_out_gets_its_own_output(tmp_path, cli, monkeypatch, stranger, name):
    paths = scenes.write_frames(tmp_path, mosaics([texture(seed=int(n == stranger)) for n in range(4)]))
    monkeypatch.setattr(grouping, "find_bursts", lambda *_: ([list(map(read_header, paths))], {}))

    _, own = batch(cli, tmp_path, "--format", "jpg")

    assert (own["status"], own["inputs"], own["outputs"]) == ("merged", [str(paths[stranger])], [str(tmp_path / name)])
    (tmp_path / name).unlink()
    assert [record["status"] for record in batch(cli, tmp_path, "--format", "jpg")] == ["skipped", "merged"]
    monkeypatch.delattr("burstfuse.fusion.pipeline.read")
    assert inputs(batch(cli, tmp_path, "--format", "jpg"), "skipped") == [path.name for path in paths]


@pytest.fixture
def located(tmp_path):
    photos(tmp_path, "a.dng")
    scenes.add_directories(tmp_path / "a.dng", gps={1: Tag.of_text("N")})
    return tmp_path / "a.dng"


def as_version_0_1(source, output, **saving):
    """Its label hashed this text."""
    data = source.read_bytes()
    options = "reference=None, model='average', device='auto', scale=1.0, denoise=1.0, crop=None, ca=True"
    frames = [(datetime(2026, 6, 1, 12), data[len(data) // 2 :][:4096])]
    text = f"({frames!a}, Options({options}, distortion=True, threads=None), None)"
    label = "Job " + hashlib.sha256(text.encode()).hexdigest()[:16]
    replace(burstfuse.merge(source, model="average"), label=label).save(output, **saving)


def test_an_output_follows_the_latest_choice_about_private_tags(located, cli):
    def run(*flags):
        (record,) = batch(cli, located.parent, "--format", "jpg", *flags)
        with Image.open(record["outputs"][0]) as image:
            return record["status"], GPS in image.getexif()

    assert [run("--keep-private"), run("--keep-private")] == [("merged", True), ("skipped", True)]
    assert [run(), run(), run("--keep-private")] == [("merged", False), ("skipped", False), ("merged", True)]


def test_outputs_of_version_0_1_are_skipped_unless_they_give_a_location_away(located, cli):
    as_version_0_1(located, located.with_name("a_merged.dng"))
    as_version_0_1(located, located.with_name("a_merged.jpg"), keep_private=True)

    assert inputs(batch(cli, located.parent), "skipped") == ["a.dng"]
    assert inputs(batch(cli, located.parent, "--format", "jpg", "--keep-private"), "skipped") == ["a.dng"]
    assert "holds a location" in batch(cli, located.parent, "--format", "jpg")[0]["error"]


def test_a_new_option_changes_a_key_only_when_it_is_used(located, monkeypatch):
    later = dataclass(frozen=True)(type("Options", (Options,), {"__annotations__": {"novel": int}, "novel": 0}))
    monkeypatch.setitem(labels.ALWAYS_SPELLED, later, labels.ALWAYS_SPELLED[Options])

    usual, unused, used = (
        labels.job_key([read_header(located)], o, None) for o in (Options(), later(), later(novel=1))
    )

    assert usual == unused != used


def test_an_option_counts_only_for_the_files_that_it_changes(located, cli):
    def status(*flags):
        return batch(cli, located.parent, *flags)[0]["status"]

    both = "--format", "dng", "--format", "jpg", "--compact", "--exposure", 1, "--white-balance", "5000,10"

    assert [status(*both), status(*both), status("--compact", "--size", 32)] == ["merged", "skipped", "skipped"]
    assert [status(), status("--format", "jpg"), status(*both, "--sharpen", 1)] == ["failed"] * 3
    assert [status(*both, "--sidecar"), status(*both, "--sidecar")] == ["merged", "skipped"]


def test_an_exr_is_known_again(located, cli):
    pytest.importorskip("OpenEXR")

    assert [batch(cli, located.parent, "--format", "exr")[0]["status"] for _ in "12"] == ["merged", "skipped"]


def test_one_page_links_every_burst_s_own_also_after_a_second_run(tmp_path, cli):
    card, out = tmp_path / "card", tmp_path / "private folder"
    photos(card, "a.dng", "day 2/b&#.dng")
    (card / "empty.dng").touch()

    for status in ("merged", "skipped"):
        assert len(inputs(batch(cli, card, "-o", out, "--report", out / "card.html"), status)) == 2
        page = (out / "card.html").read_text("utf-8")
        links = [out / unquote(link) for link in re.findall('href="([^"]*)"', page)]
        assert links == [out / "a_merged.html", out / "day 2" / "b&#_merged.html"] and all(map(Path.exists, links))
        assert page.count('src="data:image/jpeg') == 2 and "empty.dng" in page and str(tmp_path) not in page

    (out / "mine.html").write_text("mine")
    assert cli("batch", card, "-o", out, "--report", out / "mine.html").refused("--force")
