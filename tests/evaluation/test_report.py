"""The interactive report, used as a person would use it, in headless Chromium."""

import io
import os
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import lowdim

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
AWKWARD = ["<b>x</b>", "$x^$", "</script><!-- & \"é'"]
BLUE = (0, 114, 178)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed, so the report is not clicked through")
    from playwright.sync_api import sync_playwright

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        # Playwright passes --no-sandbox unless told otherwise, and only root needs that.
        yield playwright.chromium.launch(
            executable_path=CHROMIUM,
            chromium_sandbox=not is_root,
            args=["--enable-unsafe-swiftshader", "--disable-quic"],
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report offline. Any script error or request for another file fails."""

    @contextmanager
    def open_report(result, **options):
        file, faults = tmp_path / "report.html", []
        result.to_html(file, **options)
        page = browser.new_page(viewport={"width": 1400, "height": 850}, offline=True)
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: sent.url == file.as_uri() or faults.append(sent.url))
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        yield page
        page.screenshot(path=tmp_path / "last.png", full_page=True)
        page.close()
        assert not faults, faults[0]

    return open_report


@pytest.fixture(scope="module")
def blobs():
    groups = np.arange(150) % 3
    X = np.random.default_rng(0).normal(size=(150, 5)) + 9 * np.eye(5)[groups]
    return X, PCA(2).fit_transform(X), np.array(AWKWARD)[groups]


def place(page, row, panel=0):
    corner = page.locator("#stage").bounding_box()
    x, y = page.evaluate(f"pixelOf({panel}, data.rows.indexOf({row}))")
    return corner["x"] + x, corner["y"] + y


def hover(page, point, panel=0):
    page.mouse.move(*place(page, point, panel))
    page.wait_for_selector("#tip:visible")
    return dict(
        zip(*(page.locator(f"#tip {t}").all_inner_texts() for t in ("dt", "dd")), strict=True)
    )


def click(page, point, panel=0):
    hover(page, point, panel)
    page.mouse.click(*place(page, point, panel))
    page.wait_for_selector("#stage.dimmed")


def pixels(page, points, panel=0):
    """The colours on screen at some points."""
    page.mouse.move(0, 0)
    image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    return np.array([image.getpixel(place(page, point, panel)) for point in points])


def is_lit(page, points, panel=0):
    return pixels(page, points, panel).min(axis=1) < 100  # dimmed colours are near white


def loneliest(Y):
    return np.sort(cdist(Y, Y), axis=1)[:, 1].argmax()


def test_hover_shows_the_rows_own_columns_as_typed(opened, blobs):
    X, Y, labels = blobs
    frame = pd.DataFrame(X, columns=["<i>a</i>", *"bcde"])
    extra = {"id": [f"{i:03d}" for i in range(150)], "big": 2**60 + np.arange(150)}
    with opened(lowdim.evaluate(frame, Y, labels), columns=extra, title=AWKWARD[0]) as page:
        row = int(loneliest(Y))
        tip = hover(page, row)
        assert (tip["row"], tip["label"], tip["id"]) == (str(row), labels[row], f"{row:03d}")
        assert (float(tip["<i>a</i>"]), int(tip["big"])) == (X[row, 0], 2**60 + row)
        assert page.locator("#legend button").all_inner_texts() == sorted(AWKWARD)
        assert page.title() == page.inner_text("h1") == AWKWARD[0]
        reading = page.inner_text("#reading")
        assert all(text in reading for text in (*AWKWARD, "Trustworthiness", "Group sizes are"))
        assert page.locator("b").count() == 0


def test_a_click_lights_up_the_true_neighbours(opened, blobs):
    X, Y, labels = blobs
    row = loneliest(Y)
    true = np.argsort(cdist(X, X)[row])[1:16]
    with opened(lowdim.evaluate(X, Y, labels)) as page:
        strangers = np.flatnonzero(labels != labels[row])[:10]
        click(page, row)
        assert page.inner_text("#status").endswith(f"row {row}: {', '.join(map(str, true))}.")
        assert is_lit(page, true).all()
        assert not is_lit(page, strangers).any()
        page.keyboard.press("Escape")
        assert is_lit(page, strangers).all()
        page.locator("#legend button").nth(sorted(AWKWARD).index(labels[row])).click()
        assert "Rows selected: 50" in page.inner_text("#status")
        assert not is_lit(page, strangers).any()


def test_zoom_carries_the_marks_along_and_reset_undoes_it(opened, blobs):
    X, Y, labels = blobs
    row = loneliest(Y)
    near = np.argsort(cdist(X, X)[row])[1]
    with opened(lowdim.evaluate(X, Y, labels)) as page:
        before = place(page, near)
        click(page, row)
        width = "plot._fullLayout.xaxis.range[1] - plot._fullLayout.xaxis.range[0]"
        whole = page.evaluate(width)
        page.mouse.wheel(0, -300)
        page.wait_for_function(f"{width} < {0.95 * whole}")
        assert place(page, near) != pytest.approx(before, abs=1)
        assert is_lit(page, [near]).all()
        page.click("#zoom")
        page.mouse.move(200, 300)
        page.mouse.down()
        page.mouse.move(500, 380, steps=3)
        page.mouse.up()
        page.wait_for_function(f"{width} < {0.5 * whole}")
        page.wait_for_function(  # a flat box must not stretch the map
            "Math.abs(plot._fullLayout.xaxis._m / plot._fullLayout.yaxis._m + 1) < 0.01"
        )
        page.click("#reset")
        page.wait_for_function(f"Math.abs({width} - {whole}) < 1e-3")
        assert page.locator("#stage.dimmed").count() == 0


def test_colour_follows_any_column_or_reliability(opened, blobs):
    Y = blobs[1]
    row = loneliest(Y)
    peak = np.where(np.arange(150) == row, 7.5, np.nan)
    peak[row - 1] = 0.5
    with opened(lowdim.evaluate(Y, Y), columns={"peak": peak, "kind": ["a"] * 150}) as page:
        assert pixels(page, [row])[0] == pytest.approx(BLUE, abs=3)  # a perfect map is reliable
        page.select_option("#color", "peak")
        assert page.inner_text("#legend").split() == ["0.5", "7.5"]
        assert pixels(page, [row])[0] == pytest.approx((253, 231, 37), abs=3)
        page.select_option("#color", "kind")
        assert page.inner_text("#legend") == "a"
        assert pixels(page, [row])[0] == pytest.approx(BLUE, abs=3)


def test_a_selection_in_one_map_shows_in_the_others(opened, blobs):
    X, Y, labels = blobs
    runs = {AWKWARD[0]: Y, "umap": lowdim.UMAP(n_neighbors=60), "line": PCA(1)}
    with opened(lowdim.compare(X, runs, labels)) as page:
        assert page.locator("#titles div").all_inner_texts() == list(runs)
        assert "Stability" in page.locator("#color option").all_inner_texts()
        inside, outside = np.arange(0, 150, 3), np.arange(1, 150, 3)
        spots = np.array([place(page, point) for point in inside])
        (left, top), (right, bottom) = spots.min(axis=0) - 5, spots.max(axis=0) + 5
        page.click("#lasso")
        page.mouse.move(left, top)
        page.mouse.down()
        for corner in (right, top), (right, bottom), (left, bottom), (left, top + 1):
            page.mouse.move(*corner, steps=3)
        page.mouse.up()
        page.wait_for_selector("#stage.dimmed")
        assert "Rows selected: 50" in page.inner_text("#status")
        for panel in 0, 1:
            assert is_lit(page, inside[:8], panel).all()
            assert not is_lit(page, outside[:8], panel).any()
        click(page, loneliest(Y))
        assert is_lit(page, np.argsort(cdist(X, X)[loneliest(Y)])[:16], panel=1).all()


def test_above_its_limit_it_samples_and_says_so(opened):
    X = np.random.default_rng(0).random((120_000, 2))
    with opened(lowdim.evaluate(X, X, sample=20)) as page:
        assert "sample of 100,000 of the 120,000 rows" in page.inner_text("#notes")
        shown = np.array(page.evaluate("data.rows.join()").split(","), int)
        click(page, shown[0])
        row, *neighbors = map(int, re.findall(r"\d+", page.inner_text("#status")))
        assert neighbors == shown[np.argsort(cdist(X[[row]], X[shown])[0])[1:16]].tolist()


def test_the_text_of_a_report_needs_no_browser(blobs):
    X, Y, labels = blobs
    page = lowdim.evaluate(cdist(X, X), Y, labels, metric="precomputed").to_html(max_points=100)
    assert "sample of 100 of the 150 rows" in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>x</b>" not in page
    with pytest.raises(lowdim.InputError, match="'short' must hold one value for each of the 150"):
        lowdim.evaluate(X, Y).to_html(columns={"short": [1, 2]})
