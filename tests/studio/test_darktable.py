"""The button, in the real darktable on a virtual screen."""

import os
import shutil
import signal
import subprocess

import pytest
import scenes

from burstfuse.core.errors import BurstError
from burstfuse.studio import darktable

NAMES = ["it's $HOME 1.dng", 'a "b" `c` $(touch oops) 2.dng', "é; & <i> %s 3.dng"]
DRIVER = """
local dt = require "darktable"
dt.control.dispatch(function()
  local log = io.open(os.getenv("LOG"), "w")
  log:write(tostring(select(2, pcall(function()
    local frames = {}
    for path in os.getenv("FRAMES"):gmatch("[^\\n]+") do frames[#frames + 1] = dt.database.import(path) end
    local merged = require("burstfuse").merge(frames)
    log:write(#merged, " result, in a group of ", #merged[1]:get_group_members(), "\\n")
    for _, frame in ipairs(frames) do log:write(frame.group_leader.filename, "\\n") end
    os.remove(frames[1].path .. "/" .. frames[1].filename)
    return select(2, require("burstfuse").merge(frames))
  end))))
  log:close()
  io.stdout:write("\\nthe end\\n"):flush()
end)
"""


@pytest.mark.skipif(not (shutil.which("darktable") and shutil.which("xvfb-run")), reason="needs darktable and Xvfb")
def test_the_button_merges_imports_and_groups_whatever_the_names(cli, tmp_path):
    frames = scenes.write_frames(tmp_path / "o'clock $x", scenes.mosaics(scenes.texture(), 3), names=NAMES)
    (config := tmp_path / "config").mkdir()
    assert cli("darktable", "--config", config).code == 0
    with (config / "luarc").open("a") as luarc:
        luarc.write(DRIVER)
    command = [
        "xvfb-run",
        "-a",
        "timeout",
        "--foreground",
        "240",
        "darktable",
        "--configdir",
        config,
        "--library",
        ":memory:",
    ]
    command += ["--cachedir", tmp_path / "ca'che $y", "--disable-opencl", "--conf", "write_sidecar_files=never"]
    (tmp_path / "ca'che $y").mkdir()
    given = {"LOG": str(tmp_path / "log"), "FRAMES": "\n".join(map(str, frames)), "NO_AT_BRIDGE": "1"}
    given["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # or a darktable that is open would be handed the job

    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | given, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        ended = b"the end\n" in process.stdout
        os.killpg(process.pid, signal.SIGTERM)

    assert ended
    name = sorted(NAMES)[0].replace(".dng", "_merged.dng")
    *lines, complaint = (tmp_path / "log").read_text().splitlines()
    assert lines == ["1 result, in a group of 4", name, name, name]
    assert f"{NAMES[0]}: no such file" in complaint
    assert not list(tmp_path.rglob("oops")) + list(tmp_path.rglob("burstfuse-*"))


def test_installing_twice_and_removing_leave_the_user_s_own_lines(cli, tmp_path):
    (tmp_path / "luarc").write_text('require "mine"')

    for _ in range(2):
        assert cli("darktable", "--config", tmp_path).code == 0
    assert (tmp_path / "luarc").read_text() == 'require "mine"\nrequire "burstfuse"\n'
    assert cli("darktable", "--config", tmp_path, "--remove").code == 0
    assert (tmp_path / "luarc").read_text() == 'require "mine"\n'
    assert not list(tmp_path.rglob("*.lua"))
    assert cli("darktable", "--config", tmp_path / "none").refused("none", "--config")


def listed(folder, paths):
    (listing := folder / "listing").write_bytes(b"".join(os.fsencode(path) + b"\0" for path in paths))
    return listing


def test_another_selection_gets_another_name_and_the_same_one_its_earlier_result(folder, capsys):
    frames = sorted(folder.iterdir())

    for selection in (frames, frames[:2], frames):
        darktable.merge_listed(listed(folder.parent, selection))

    results = [line.split()[1] for line in capsys.readouterr().out.splitlines() if line.startswith("merged")]
    first, second = (os.fsencode(folder / f"frame_0_merged{end}.dng").hex() for end in ("", "_2"))
    assert results == [first, second, first]


def test_a_frame_that_cannot_be_decoded_is_named(folder):
    (folder / "frame_1.dng").write_bytes((folder / "frame_1.dng").read_bytes()[:2000])

    with pytest.raises(BurstError, match=r"frame_1\.dng"):
        darktable.merge_listed(listed(folder.parent, sorted(folder.iterdir())))


def test_deleting_the_listing_cancels(folder, monkeypatch):
    listing = listed(folder.parent, sorted(folder.iterdir()))
    monkeypatch.setattr(darktable, "share_done", lambda *progress: listing.unlink())

    darktable.merge_listed(listing)

    assert not list(folder.glob("*merged*"))
