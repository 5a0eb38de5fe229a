"""The report of a million rows: its size, the time to open it, and its frames while it is panned.

    python -m benchmarks.report [--rows N] [--page FILE]

The page is UMAP of the "million" workload, with its label, a text id and three float64 columns of
random digits, which do not compress. It is opened offline in headless Chromium at 1366 × 768,
which draws without a graphics card. With --page, a file that exists is measured and not made again.
"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import lowdim
from benchmarks.workloads import load

MOST_MEGABYTES, MOST_SECONDS, MOST_FRAME_MS = 60, 10, 34  # two frames of a 60 Hz screen
AT_REST = "document.body?.dataset.ready && !document.querySelector('[aria-busy=true]')"
RECORD_FRAMES = """() => {
  const times = (window.frameTimes = []);
  requestAnimationFrame(function note(now) {
    times.push(now);
    if (window.frameTimes) requestAnimationFrame(note);
  });
}"""


def write(file: Path, n_rows: int) -> None:
    X, labels = load("million", n_rows)
    Y = lowdim.UMAP().fit_transform(X)
    columns = {"id": [f"image-{i}" for i in np.random.default_rng(0).permutation(len(X))]}
    columns |= dict(zip("abc", np.random.default_rng(1).normal(size=(3, len(X))), strict=True))
    evaluation, start = lowdim.evaluate(X, Y, labels), time.perf_counter()
    evaluation.to_html(file, columns=columns)
    show("Writing, with the neighbours and groups", time.perf_counter() - start, "s")


def show(title: str, value: float, unit: str, most: float | None = None) -> None:
    target = "" if most is None else f"  (under {most}: {'met' if value < most else 'MISSED'})"
    print(f"{title:<48}{value:>8.3g} {unit}{target}", flush=True)


def seconds_to_rest(page: Page, act) -> float:
    start = time.perf_counter()
    act()
    page.wait_for_function(AT_REST)
    return time.perf_counter() - start


def drag(page: Page, radius: float, steps: int) -> None:
    """Drag once round a circle about the middle of the map, and leave the button down."""
    box = page.locator("canvas").bounding_box()
    middle = complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    first, *others = middle + radius * np.exp(2j * np.pi * np.arange(steps) / steps)
    page.mouse.move(first.real, first.imag)
    page.mouse.down()
    for place in others:
        page.mouse.move(place.real, place.imag)


def measure(page: Page, file: Path) -> None:
    show("File", file.stat().st_size / 1e6, "MB", MOST_MEGABYTES)
    opening = seconds_to_rest(page, lambda: page.goto(file.resolve().as_uri()))
    show("Opening, until all rows are drawn", opening, "s", MOST_SECONDS)
    held = page.evaluate("import('lowdim/data.js').then(({ count }) => count)")
    print(f"The page holds {held:,} rows.")

    page.evaluate(RECORD_FRAMES)
    drag(page, 150, 200)
    frames = np.diff(page.evaluate("[window.frameTimes, (window.frameTimes = null)][0]"))
    show("Frame while panning: median", np.median(frames), "ms")
    show("Frame while panning: 95th percentile", np.quantile(frames, 0.95), "ms", MOST_FRAME_MS)
    show("Frame while panning: worst", frames.max(), "ms")
    show("From letting go until all rows are drawn", seconds_to_rest(page, page.mouse.up), "s")

    page.get_by_role("button", name="Lasso").click()
    for title, radius in ("First lasso, until it is explained", 150), ("Second lasso", 100):
        drag(page, radius, 40)
        show(title, seconds_to_rest(page, page.mouse.up), "s")
    page.fill("#search", "image-4242")
    show("Search", seconds_to_rest(page, lambda: page.press("#search", "Enter")), "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--page", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = arguments.page or Path(folder, "report.html")
        if not file.exists():
            write(file, arguments.rows)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
            )
            page = browser.new_page(viewport={"width": 1366, "height": 768}, offline=True)
            page.set_default_timeout(300_000)
            measure(page, file)


if __name__ == "__main__":
    main()
