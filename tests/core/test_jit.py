"""Where compiled code is kept."""

import os
import subprocess
import sys
import tempfile

import pytest

from burstfuse.core.jit import private_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix permissions")


@pytest.mark.parametrize("trusted", [True, False])
def test_code_compiles_where_neither_the_package_nor_a_home_can_be_written_to(tmp_path, trusted):
    (tmp_path / "__pycache__").touch()  # a file in the way stops root too
    (tmp_path / "twice.py").write_text("from burstfuse.core.jit import jit\n@jit\ndef f(x): return 2 * x\nprint(f(4))")
    (temporary := tmp_path / "tmp").mkdir()
    temporary.chmod(0o1777 if trusted else 0o777)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    env |= {"HOME": str(tmp_path / "__pycache__"), "TMPDIR": str(temporary)}

    done = subprocess.run([sys.executable, tmp_path / "twice.py"], env=env, capture_output=True, text=True)

    assert done.stdout == "8\n", done.stderr
    assert any(temporary.rglob("*.nbc")) == trusted


def test_a_cache_that_another_user_could_have_filled_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = private_folder()

    folder.chmod(0o777)
    assert private_folder() is None
    folder.chmod(0o700)
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert private_folder() is None
    (tmp_path / f"burstfuse-cache-{os.geteuid() + 1}").mkdir(0o700)
    monkeypatch.setattr(os, "geteuid", lambda uid=os.geteuid(): uid + 1)  # noqa: B008
    assert private_folder() is None
