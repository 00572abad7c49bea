"""The page, in Chromium."""

import re
import shutil
from threading import Event

import numpy as np
import pytest
import scenes
from PIL import Image

from burstfuse.fusion import pipeline

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PATIENCE_MS = 120_000  # numba may have to compile
expect.set_options(timeout=PATIENCE_MS)
PIXELS = """([width, height]) => {
  const canvas = document.getElementById("canvas"), corner = [canvas.width - width, canvas.height - height];
  return [...canvas.getContext("2d").getImageData(...corner.map(room => Math.round(room / 2)), width, height).data];
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """No script may fail, and nothing may be asked of another host."""
    faults = []
    with browser.new_context(viewport={"width": 1100, "height": 640}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "request", lambda sent: re.match(r"data:|(blob:)?http://127\.0\.0\.1:", sent.url) or faults.append(sent)
        )
        yield context.new_page()
    assert not faults


def visit(page, studio, folder):
    studio.open(folder)
    page.goto(studio.server.address)
    page.locator("#frames .tile").first.wait_for()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_from_picking_a_folder_to_the_picture_on_disk_and_its_report(page, studio, card):
    page.goto(studio.server.address)
    page.click("#welcome-open")
    page.fill("#picker-path", str(card.parent))
    page.keyboard.press("Enter")
    page.locator("#picker-list button", has_text="card").click()
    expect(page.locator("#picker-note")).to_have_text("8 raws here.")
    button(page, "Open").click()
    expect(page.locator("#reading")).to_have_text("3 bursts · 8 raws")
    expect(page.locator("#bursts .thumbnail").last).to_have_css("background-image", re.compile("blob:"))

    button(page, "PNG").click()
    page.get_by_label("Smaller DNG").click()
    page.get_by_role("slider", name="Exposure").fill("-1")
    expect(page.locator("#command")).to_contain_text("--exposure=-1.0 --compact")
    for name in ("After", "100%", "Merge"):
        button(page, name).click()
    expect(page.locator("#result")).to_contain_text("Wrote a0_merged.dng, a0_merged.png")
    expect(page.locator("#quality")).to_have_text("As written")
    with Image.open(card / "a0_merged.png") as written:
        on_screen = np.reshape(page.evaluate(PIXELS, list(written.size)), (*written.size[::-1], 4))
        assert np.abs(on_screen[..., :3] - np.asarray(written)).max() <= 1  # Pillow cuts 16 bits off, and we round

    with page.expect_popup() as report:
        page.get_by_text("Open the report").click()
    expect(report.value.locator("body")).to_contain_text("3 of 3 frames merged")
    page.get_by_role("slider", name="Denoise").fill("0.5")
    expect(page.locator("#result")).to_contain_text("Changed since")


def test_corrections_by_keyboard_survive_a_reload_and_a_restart(page, start, card):
    visit(page, first := start(), card)
    counts, selected = page.locator("#bursts .count"), page.locator("#frames [aria-selected=true]")

    def press(key, frame):
        page.keyboard.press(key)
        expect(selected).to_have_attribute("title", frame)

    press("ArrowRight", "a1.dng")
    expect(page.locator("#actual")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("r")
    expect(page.locator("#left-label")).to_have_text("Reference · a1.dng")
    press("ArrowRight", "a2.dng")
    expect(page.locator("#right-label")).to_have_text("a2.dng")
    page.keyboard.press("x")
    expect(selected).to_have_class("tile out")
    press("ArrowDown", "b0.dng")
    press("ArrowRight", "b1.dng")
    page.keyboard.press("s")
    expect(counts).to_have_text(["3", "1", "2", "2"])
    press("ArrowDown", "c0.dng")
    page.keyboard.press("j")
    expect(counts).to_have_text(["3", "1", "4"])
    page.get_by_role("slider", name="Denoise").press("ArrowRight")
    button(page, "Apply to all").click()
    expect(page.locator("#toast")).to_contain_text("Every burst")

    page.reload()
    expect(selected).to_have_attribute("title", "c0.dng")
    first.stop()
    expect(page.locator("#welcome")).to_contain_text("The studio has stopped")
    visit(page, start(), card)
    expect(counts).to_have_text(["3", "1", "4"])
    expect(page.locator("#command")).to_contain_text(re.compile(r"a1\.dng -o \S+ --reference=1 --denoise=1\.05$"))


def test_the_crop_is_what_was_zoomed_and_dragged_into_view(page, studio, card):
    visit(page, studio, card)
    expect(page.locator("#about")).to_contain_text("192")
    button(page, "After").click()
    page.hover("#canvas")
    page.mouse.wheel(0, -4000)
    expect(page.locator("#actual")).to_have_text("800%")
    page.mouse.down()
    page.mouse.move(1090, 630)
    page.mouse.up()
    page.get_by_text("Size", exact=True).click()
    width, height = (page.locator("#canvas").bounding_box()[side] // 8 for side in ("width", "height"))
    button(page, "To the view").click()

    expect(page.locator("#command")).to_contain_text(re.compile(rf"--crop=0,\d+,{width:.0f},{height:.0f}"))
    expect(page.locator("#about")).to_contain_text(f"{width:.0f} \N{MULTIPLICATION SIGN} {height:.0f}")


def test_a_failure_is_explained_and_the_rest_go_on_and_replacing_is_asked(page, studio, card):
    (card / "junk.dng").write_bytes(b"no raw")
    visit(page, studio, card)
    button(page, "1 not read").click()
    expect(page.locator("#question")).to_contain_text("junk.dng")
    page.keyboard.press("Escape")
    (card / "b1.dng").unlink()
    (mine := card / "c0_merged.jpg").write_bytes(b"mine")
    button(page, "JPEG").click()

    page.click("#merge-all")
    expect(page.locator("#question")).to_contain_text(str(mine))
    button(page, "Skip those bursts").click()
    expect(page.locator("#merging")).to_have_text("1 merged, 1 failed")
    page.get_by_text("Failed", exact=True).click(force=True)
    for place in ("#veil", "#result"):
        expect(page.locator(place)).to_contain_text("b1.dng: cannot be read")
    assert mine.read_bytes() == b"mine"

    page.click("#merge-all")
    button(page, "Replace").click()
    expect(page.locator("#merging")).to_have_text("1 merged, 1 up to date, 1 failed")
    assert mine.read_bytes() != b"mine"


def test_cancel_stops_the_queue_and_leaves_no_file(page, studio, card, monkeypatch):
    go_on, run = Event(), pipeline.run
    monkeypatch.setattr(pipeline, "run", lambda *given: go_on.wait(PATIENCE_MS / 1000) and run(*given))
    visit(page, studio, card)

    page.keyboard.press("Shift+M")
    expect(page.locator("#merging")).to_contain_text("Merging 1 of 3")
    with page.expect_response("**/cancel"):
        button(page, "Cancel").click()
    go_on.set()

    expect(page.locator("#merging")).to_have_text("3 cancelled")
    assert len(list(card.iterdir())) == 8


def test_names_and_tags_stay_text_and_an_empty_folder_says_so(page, studio, tmp_path):
    markup = "<b id=made>'$x\""
    scenes.write_frames(tmp_path / markup, scenes.mosaics(scenes.texture()), [(272, "s", 0, markup)], [f"{markup}.dng"])
    (tmp_path / "empty").mkdir()

    visit(page, studio, tmp_path / markup)
    page.keyboard.press("m")
    for place in ("#open", "#about", "#bursts", "#frames", "#result"):
        expect(page.locator(place)).to_contain_text(markup)
    assert not page.locator("#made").count()

    studio.at_rest()
    page.keyboard.press("o")
    page.fill("#picker-path", str(tmp_path / "none"))
    button(page, "Open").click()
    expect(page.locator("#picker-note")).to_contain_text("not a folder")
    page.fill("#picker-path", str(tmp_path / "empty"))
    button(page, "Open").click()
    expect(page.locator("#welcome")).to_contain_text("no raw files")


def test_of_2000_raws_only_those_in_view_get_thumbnails(page, studio, tmp_path):
    time = "2026:06:01 00:00:00"
    (first,) = scenes.write_frames(tmp_path, scenes.mosaics(scenes.texture((32, 32))), [(36867, "s", 0, time)])
    (tmp_path / "card").mkdir()
    for n in range(2000):
        later = f"2026:06:01 {n // 120:02}:{n // 2 % 60:02}:{n % 2 * 30:02}"
        (tmp_path / "card" / f"{n}.dng").write_bytes(first.read_bytes().replace(time.encode(), later.encode()))
    asked = []
    page.on("request", lambda request: request.url.endswith("thumbnail") and asked.append(request))

    visit(page, studio, tmp_path / "card")
    (last := page.locator("#bursts [title='1999.dng']")).click()

    expect(last.locator(".thumbnail")).to_have_css("background-image", re.compile("blob:"))
    expect(page.locator("#command")).to_contain_text("1999_merged.dng")
    assert len(asked) < 40
