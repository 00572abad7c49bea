"""Time the studio on five frames of 12 MP, from an action in Chromium until the picture on the screen has changed.

python benchmarks/studio.py      (Linux; needs the extra `test` and Chromium; run it on an idle machine)
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright
from timing import Case, write_frames

ROUNDS = 3  # after one that lets numba compile
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def server_cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def one_round(page: Page, pid: int, frames: Path, times: dict[str, list[tuple[float, float]]]) -> None:
    def timed(name: str, action: Callable[[], object]) -> None:
        start, cpu = time.perf_counter(), server_cpu_s(pid)
        # Not any response: the page abandons a request when a newer one replaces it.
        with page.expect_request_finished(lambda r: r.url.endswith("/view") and not r.post_data_json["alone"]):
            action()
        page.evaluate(DRAWN)
        times[name].append((time.perf_counter() - start, server_cpu_s(pid) - cpu))
        expect(page.locator("#quality")).to_have_text("As written")
        times[f"{name}, until exact"].append((time.perf_counter() - start, server_cpu_s(pid) - cpu))

    def settle() -> None:
        """Or the answer to this action would be taken for that to the next."""
        time.sleep(1)
        expect(page.locator("#quality")).to_have_text("As written")

    def change(name: str, value: float) -> Callable[[], None]:
        return partial(page.get_by_role("slider", name=name).fill, str(value))

    page.keyboard.press("o")
    page.fill("#picker-path", str(frames))
    timed("First look, from opening the folder", partial(page.click, "#picker-open"))
    expect(page.locator("#reading")).to_contain_text("1 burst")
    timed("Exposure, whole picture", change("Exposure", 1))
    page.click("#actual")
    settle()
    timed("Denoise, at 100%", change("Denoise", 1.5))
    page.click("#reset")
    expect(page.locator("#command")).not_to_contain_text("--denoise")
    settle()


def main() -> None:
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)
    expect.set_options(timeout=300_000)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        (frames := Path(scratch, "frames")).mkdir()
        write_frames(frames, Case(5, 12))
        command = [sys.executable, "-m", "burstfuse", "studio", "--no-browser"]
        server = subprocess.Popen(command, env=os.environ | {"XDG_CONFIG_HOME": scratch}, stdout=subprocess.PIPE)
        try:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            page.set_default_timeout(300_000)
            page.goto(server.stdout.readline().split()[-1].decode())
            page.locator("#welcome-open").wait_for()
            for _ in range(1 + int(sys.argv[1] if sys.argv[1:] else ROUNDS)):
                one_round(page, server.pid, frames, times)
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()
    print("| In a window of 1920 x 1080 | Seconds | The server's processor-seconds |\n|---|---|---|")
    for name, pairs in times.items():
        wall, cpu = (statistics.median(column) for column in zip(*pairs[1:], strict=True))
        print(f"| {name} | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
