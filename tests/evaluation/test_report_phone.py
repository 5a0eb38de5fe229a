"""The report on a phone: taps, pinches, swipes and turns, as Chromium's own touch input."""

import numpy as np
import pytest
from browsing import AWKWARD, PHONE, around, blobs, loneliest
from scipy.spatial.distance import pdist

import lowdim

DEVICE = PHONE
X, Y, LABELS = blobs()
FIRST, SECOND = np.arange(0, 150, 3), np.arange(1, 150, 3)
# The elements that stick out of the window, or hide some of their own content.
CUT_OFF = """(elements) => elements
  .filter((e) => e.getBoundingClientRect().right > 390 || e.scrollWidth > e.clientWidth + 1
    || (e.id === "status" && e.scrollHeight > e.clientHeight))
  .map((e) => e.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def single():
    return lowdim.evaluate(X, Y, LABELS).to_html()


@pytest.fixture(scope="module")
def stacked():
    runs = {f"umap n_neighbors={k}, random_state=0": Y * k for k in (1, 2, 3)} | {"deep": X[:, :3]}
    return lowdim.compare(X, runs, LABELS).to_html()


def line(start, shift):
    return np.linspace(start, np.add(start, shift), 8)


def scrolled(reader):
    return reader.page.evaluate("[scrollY, visualViewport.scale]")


def test_a_pinch_zooms_the_map_alone_and_turning_the_phone_keeps_the_view(visit, single):
    reader = visit(single)
    whole, middle = reader.places(range(150)), reader.box("canvas").mean(axis=0).round()
    upper, lower = middle - [0, 40], middle + np.array([0, 40])
    reader.touch(line(upper, [0, -60]), line(lower, [0, 60]))
    assert reader.places(range(150)) == pytest.approx(middle + 2.5 * (whole - middle), abs=1)
    reader.touch(line(upper, [30, -70]), line(lower, [30, -70]))
    zoomed = reader.places(range(150))
    assert zoomed == pytest.approx(middle + 2.5 * (whole - middle) + [30, -70], abs=1)
    assert scrolled(reader) == [0, 1]

    def in_view():
        """The place in the map that is at the middle of its canvas, and the map's width."""
        places, box = reader.places(range(150)), reader.box("canvas")
        weights = np.linalg.lstsq(np.c_[places, np.ones(150)], Y)[0]
        return [*box.mean(axis=0), 1] @ weights, pdist(places).max() / np.ptp(box, axis=0).min()

    center, size = in_view()
    for _ in range(3):
        reader.resize(844, 390)
        assert in_view()[0] == pytest.approx(center, abs=0.01)
        assert in_view()[1] == pytest.approx(size, rel=0.2)
        reader.resize(390, 844)
    assert reader.places(range(150)) == pytest.approx(zoomed)
    reader[".reset"].tap()
    assert reader.places(range(150)) == pytest.approx(whole)


def test_a_swipe_over_stacked_maps_scrolls_the_page_and_one_sideways_turns_a_map(visit, stacked):
    reader = visit(stacked)
    assert reader.is_on_screen("figure")
    before = reader.places(range(150)) - reader.box("canvas")[0]
    reader.touch(line(reader.box("canvas").mean(axis=0), [0, -250]))
    assert scrolled(reader)[0] > 150
    assert reader.places(range(150)) - reader.box("canvas")[0] == pytest.approx(before, abs=0.1)

    reader["canvas"].nth(3).scroll_into_view_if_needed()
    assert reader.box("figcaption", 3)[1, 1] == pytest.approx(reader.box(".stage", 3)[0, 1], abs=8)
    top, before = scrolled(reader), pdist(reader.places(range(150), 3))
    reader.touch(line(reader.box("canvas", 3).mean(axis=0), [120, 0]))
    assert np.abs(pdist(reader.places(range(150), 3)) - before).max() > 30
    assert scrolled(reader) == top


def test_fingers_select_add_open_and_clear(visit, single):
    reader = visit(single)

    def tap(name):
        reader.frame.get_by_role("button", name=name, exact=True).first.tap()
        reader.rest()

    tap("Lasso")
    reader.touch(around(reader.places(FIRST))[::-1])  # which starts upwards, as a swipe does
    assert reader.selected() == FIRST.tolist()
    tap("Add")
    tap(AWKWARD[1])
    assert reader.selected() == sorted([*FIRST, *SECOND])
    tap("Add")
    row = loneliest(Y, FIRST)
    reader.page.touchscreen.tap(*reader.places(row)[0] + 3)
    reader["#row .filled"].wait_for()
    assert (reader.text("#row h2"), len(reader.selected())) == (f"Row {row}", 100)
    tap("Details")
    assert reader.is_on_screen("#row dl")
    tap("Map")
    assert reader.is_on_screen("#clear")
    tap("Clear")
    assert reader.selected() == []


@pytest.mark.parametrize("kind", ["single", "stacked"])
def test_no_text_is_cut_off(visit, kind, request):
    reader = visit(request.getfixturevalue(kind))
    texts = reader["html, header, #tools, figcaption, #status, [role=tabpanel], #scores td"]
    assert reader.is_on_screen("figcaption")
    assert reader.is_on_screen("#status")
    assert texts.evaluate_all(CUT_OFF) == []
    reader.select(FIRST)
    assert texts.evaluate_all(CUT_OFF) == []
    reader.search("7")
    assert reader.is_on_screen("#status")
    assert texts.evaluate_all(CUT_OFF) == []


def test_the_header_takes_one_line_of_a_phone_on_its_side(visit, single):
    reader = visit(single)
    reader.resize(844, 390)
    assert reader.box("#color")[0, 1] < reader.box("h1")[1, 1]
