"""The report on a laptop, used with the mouse and the keyboard, in headless Chromium."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import AWKWARD, around, blobs, loneliest
from matplotlib.path import Path as Polygon
from scipy.ndimage import minimum_filter
from scipy.spatial.distance import cdist, pdist

import lowdim

X, Y, LABELS = blobs()
FIRST, SECOND, THIRD = (np.arange(start, 150, 3) for start in range(3))
BLUE, ORANGE, YELLOW = (0, 114, 178), (230, 159, 0), (253, 231, 37)
NOTES = ["=1+2", "@SUM(A1)", "\t-cmd|x", "-5", 'a,"b"\nc', "x;=1+2", "", "Red Fox", "fox, red"]
COLUMNS = {
    "id": [f"{i:03d}" for i in range(150)],
    "big": 2**60 + np.arange(150),
    "=key": 9000 + np.arange(150),
    "note": NOTES + ["plain"] * 141,
    "price": np.where(np.arange(150) % 7, np.arange(150) * 37 % 101 / 10, np.nan),
    "small": X[:, 0].astype(np.float32),
}


@pytest.fixture(scope="module")
def report():
    frame = pd.DataFrame(X, columns=["<i>a</i>", *"bcde"])
    return lowdim.evaluate(frame, Y, LABELS).to_html(columns=COLUMNS, title=AWKWARD[2])


def nearest_of(colors, choices):
    """Which of some colours each pixel has, at whatever opacity."""
    return cdist(255 - np.asarray(colors), 255 - np.array(choices), "cosine").argmin(axis=1)


def test_a_point_shows_its_values_as_typed_beside_the_map_and_lights_its_neighbours(visit, report):
    reader, row = visit(report), loneliest(Y, FIRST)
    assert reader.page.title() == reader.text("h1") == AWKWARD[2]
    assert reader["#legend button"].all_inner_texts() == AWKWARD
    assert all(text in reader.text("#scores") for text in (*AWKWARD, "Trustworthiness"))
    reader.press("Names")
    reader.page.mouse.move(*reader.places(row)[0])
    tip = reader.pairs("#tip")
    assert (tip["row"], tip["label"], tip["id"]) == (str(row), LABELS[row], f"{row:03d}")
    assert tip["…"] == "click for 7 more"
    assert reader.box("#tip")[1, 1] <= reader.box("#legend")[0, 1]

    reader.click(row)
    values = reader.pairs("#row")
    assert (float(values["<i>a</i>"]), int(values["big"])) == (X[row, 0], 2**60 + row)
    assert values["small"] == str(np.float32(X[row, 0]))
    assert [float(values["dim1"]), float(values["dim2"])] == pytest.approx(Y[row], abs=2e-5)
    assert reader.is_on_screen("#row dl")
    assert reader.box("#row")[0, 0] > reader.box("canvas")[1, 0]
    assert not reader["#tip"].is_visible()
    true = np.argsort(cdist(X, X)[row])[1:16]
    assert reader["#neighbors button"].all_inner_texts() == list(map(str, true))
    assert reader.are_lit(true).all()
    assert not reader.are_lit(SECOND[:9]).any()
    reader.type("Escape")
    assert reader.are_lit(SECOND[:9]).all()
    assert reader["b, i:not([class])"].count() == 0


def test_a_selection_stays_under_a_click_and_grows_with_shift(visit, report):
    reader = visit(report)
    reader.press("Names")
    reader.press(AWKWARD[0])
    reader.click(loneliest(Y, FIRST))
    assert reader.text("#row h2") == f"Row {loneliest(Y, FIRST)}"
    reader.page.mouse.click(*reader.box("canvas")[0] + 20)  # where no point is
    assert reader.selected() == FIRST.tolist()
    assert reader.text("#status") == "50 rows selected."

    reader.drag(around(reader.places(SECOND)), with_shift=True)
    assert reader.selected() == sorted([*FIRST, *SECOND])
    assert reader.are_lit(SECOND).all()
    assert not reader.are_lit([loneliest(Y, THIRD)]).any()
    reader.press(AWKWARD[2], modifiers=["Shift"])
    assert len(reader.selected()) == 150

    # A lasso with a notch, against Matplotlib's test of a polygon.
    places = reader.places(range(150))
    lasso = np.r_[around(places), [places[FIRST].mean(axis=0), places[THIRD].mean(axis=0)]].round()
    reader.press("Lasso")
    reader.drag(lasso)
    assert reader.selected() == np.flatnonzero(Polygon(lasso).contains_points(places)).tolist()
    assert 50 < len(reader.selected()) < 140
    reader.press("Clear")
    assert reader.selected() == []


def test_a_selections_rows_sort_and_download_with_formulas_as_text(visit, report):
    reader = visit(report)
    reader.drag(around(reader.places(range(150))), with_shift=True)
    reader["#rows"].get_by_role("button", name="price").click()
    reader.press("Next")
    header, *lines = reader.table("#rows")
    order = np.argsort(COLUMNS["price"], kind="stable")
    assert [int(line[header.index("row")]) for line in lines] == order[25:50].tolist()
    reader["#rows"].get_by_role("button", name="price").click()

    file = reader.download()
    table = pd.read_csv(file, dtype={"id": str}, float_precision="round_trip")
    assert table.row.tolist() == np.argsort(-COLUMNS["price"], kind="stable").tolist()
    table = table.sort_values("row")
    for name in "id", "big", "price":
        np.testing.assert_array_equal(table[name], COLUMNS[name])
    np.testing.assert_array_equal(table[["<i>a</i>", *"bcde"]], X)
    np.testing.assert_array_equal(table.label, LABELS)
    assert "'=key" in table
    assert table.note.fillna("")[:9].tolist() == [*(f"'{text}" for text in NOTES[:3]), *NOTES[3:]]
    with file.open(encoding="utf-8", newline="") as stream:
        assert '"x;=1+2"' in stream.read()
        stream.seek(0)
        assert len({len(line) for line in csv.reader(stream)}) == 1


def test_search_finds_text_and_ids_and_lights_them(visit, report):
    reader = visit(report)
    reader.type("/")
    reader.page.keyboard.type("RED fox")
    reader["#selection h2:has-text('RED fox')"].wait_for()  # without Enter
    assert reader.selected() == [7, 8]
    assert reader.search('"red fox"') == [7]
    assert reader.search("<b>") == THIRD.tolist()
    assert reader.search("13 plain") == [13, 37, 113, *range(130, 140)]  # 2⁶⁰ + 37 ends in 13
    assert reader.search("9093") == reader.search('"093"') == reader.search('"93"') == [93]
    assert reader.text("#row h2") == "Row 93"
    assert reader.are_lit([93, 94]).tolist() == [True, False]
    assert reader.search("(.*") == []
    assert reader.text("#status") == "No row matches “(.*”."


def test_the_view_zooms_about_the_pointer_and_outlasts_resizing(visit, report):
    reader, row = visit(report), loneliest(Y)
    whole = reader.places(range(150))
    stretch = pdist(whole) / pdist(Y)
    assert stretch == pytest.approx(stretch[0], rel=1e-3)  # both axes have one scale
    assert whole[Y[:, 1].argmax(), 1] == whole[:, 1].min()

    pointer = whole[row].round()
    reader.page.mouse.move(*pointer)
    reader.page.mouse.wheel(0, -300)
    reader[".reset"].wait_for()
    reader.drag([pointer, pointer + 10, pointer + 30])
    moved = reader.places(range(150))
    factor = pdist(moved).mean() / pdist(whole).mean()
    assert factor > 1.5
    assert moved == pytest.approx(pointer + factor * (whole - pointer) + 30, abs=0.1)
    assert reader.are_lit([row]).all()

    for size in 3 * [(700, 900), (1366, 768)]:
        reader.resize(*size)
    assert reader.places(range(150)) == pytest.approx(moved)
    reader.press("Reset")
    assert reader.places(range(150)) == pytest.approx(whole)


def test_the_keyboard_alone_moves_opens_selects_and_reaches_the_rows(visit, report):
    reader = visit(report)

    def tab_to(selector):
        for _ in range(40):
            reader.type("Tab")
            if reader[f"{selector}:focus"].count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    whole = reader.places(range(150))
    tab_to("canvas")
    reader.type("+", "ArrowRight", "ArrowDown", "+", "Enter")
    places, (low, high) = reader.places(range(150)), reader.box("canvas")
    assert places - (low + high) / 2 == pytest.approx(2.25 * (whole - (low + high) / 2) - 60, abs=1)
    assert reader.text("#row h2") == f"Row {cdist([(low + high) / 2], places).argmin()}"
    reader.type("s")
    assert reader.selected() == np.flatnonzero(((places > low) & (places < high)).all(1)).tolist()
    assert reader.selected()
    reader.type("0", "Escape")
    assert reader.places(range(150)) == pytest.approx(whole)

    tab_to("[role=tab]")
    reader.type("ArrowRight")
    tab_to("#groups button")
    reader.type("Enter")
    assert reader.selected() == FIRST.tolist()
    tab_to("#rows td button")
    reader.type("Enter")
    assert reader.text("#row h2") == "Row 0"


def test_colour_follows_any_column_or_reliability(visit):
    row = loneliest(Y)
    peak = np.where(np.arange(150) == row, 7.5, np.nan)
    peak[row - 1] = 0.5
    reader = visit(lowdim.evaluate(Y, Y).to_html(columns={"peak": peak, "kind": ["a"] * 150}))
    reader.press("Names")
    assert len(reader["#legend button"].all()) == 3  # without labels, the groups colour it
    for name, legend, color in (
        ("peak", ["0.5", "7.5"], YELLOW),
        ("Reliability", ["0", "1"], BLUE),  # a perfect map is reliable
        ("kind", ["a"], BLUE),
    ):
        reader["#color"].select_option(name)
        reader.rest()
        assert reader.text("#legend").split()[:2] == legend
        assert cdist(255 - reader.colors([row]), [255 - np.array(color)], "cosine") < 1e-3


def test_compared_maps_have_their_verdicts_beside_them_and_share_a_selection(visit):
    sheet = np.random.default_rng(0).random((400, 2))
    is_right = sheet[:, 0] > 0.5
    runs = {AWKWARD[2]: sheet, "torn": sheet + np.outer(is_right, [0.8, 0]), "line": sheet[:, 1]}
    comparison = lowdim.compare(sheet, runs, np.zeros(400))
    reader = visit(comparison.to_html())
    assert reader["figcaption h2"].all_inner_texts() == list(runs)
    assert "Stability" in reader["#color option"].all_inner_texts()
    for panel, name in enumerate(runs):
        assert reader.is_on_screen("figure", panel)
        lines = dict(
            p.split(":")
            for p in reader["figure"].nth(panel).locator("p").all_inner_texts()
            if ":" in p
        )
        for topic, verdict in comparison[name].verdicts.items():
            assert topic in lines[verdict.capitalize()]
    assert "The map has 1 false gap." in reader["figcaption"].nth(1).inner_text()

    def orange_in_the_gap():
        across, down = reader.places(range(400), 1).mean(axis=0).astype(int)
        pixels = reader.screen()[down - 50 : down + 50, across]
        return np.count_nonzero(pixels[:, 0] - pixels[:, 2] > 30)

    assert orange_in_the_gap() > 20
    reader.press("Torn edges")
    assert orange_in_the_gap() == 0

    reader.drag(around(reader.places(np.flatnonzero(is_right), 1)), with_shift=True)
    assert reader.selected() == np.flatnonzero(is_right).tolist()
    assert reader.text("#reality strong") == "Not a group apart."
    for panel in 0, 1:
        assert reader.are_lit(np.flatnonzero(is_right), panel).all()
        assert not reader.are_lit(np.flatnonzero(sheet[:, 0] < 0.4), panel).any()


def test_every_coordinate_can_be_seen(visit):
    comparison = lowdim.compare(X, {"five": X, "one": 10 * X[:, 0]})
    reader = visit(comparison.to_html())

    def view(axes):
        """The map's directions that point right and down. It must be drawn without distortion."""
        known, places = np.c_[X[:, axes], np.ones(150)], reader.places(range(150))
        weights = np.linalg.lstsq(known, places)[0]
        assert known @ weights == pytest.approx(places, abs=0.01)
        directions = weights[:3] / np.linalg.norm(weights[:3, 0])
        assert directions.T @ directions == pytest.approx(np.eye(2), abs=1e-3)
        return directions

    before, middle = view([0, 1, 2]), reader.box("canvas").mean(axis=0)
    assert np.linalg.norm(before[2]) > 0.3
    reader.drag([middle, middle + np.array([10, 0]), middle + np.array([150, -40])])
    assert abs(view([0, 1, 2])[:, 0] @ before[:, 0]) < 0.6
    reader.press("Names")
    assert reader.are_lit(range(150)).all()
    reader.frame.get_by_label("The coordinate in depth").select_option("dim5")
    reader.rest()
    assert np.linalg.norm(view([0, 1, 4])[2]) > 0.3

    # The scale's numbers are drawn on the canvas, so they are read as they are written.
    script = """({ figures }) => new Promise((done) => {
      const ticks = [];
      figures[1].canvas.getContext("2d").fillText = (text, x) => ticks.push([text, x]);
      figures[1].redraw();
      requestAnimationFrame(() => done(ticks));
    })"""
    *ticks, (caption, _) = reader.module("figure", script)
    assert "Heights are random" in caption
    values, across = np.array(ticks, float).T
    places = reader.places(range(150), 1) - reader.box("canvas", 1)[0]
    read_off = np.polyval(np.polyfit(across, values, 1), places[:, 0])
    assert read_off == pytest.approx(comparison.maps["one"][:, 0], abs=0.01)
    assert np.ptp(places[:, 1]) > 300


def test_many_rows_are_all_drawn_with_their_density_and_no_class_on_top(visit):
    rng, n = np.random.default_rng(0), 120_000
    cloud = np.r_[rng.random((100_000, 2)), rng.random((n - 100_100, 2)) * [2, 1] + [1.2, 0]]
    strays = np.c_[np.linspace(0, 3.2, 100), np.full(100, 1.3)]
    cloud, labels = np.r_[cloud, strays], np.arange(n) >= 50_000  # sorted by class
    evaluation = lowdim.evaluate(cloud, cloud, sample=20)
    reader = visit(evaluation.to_html(columns={"class": labels}))
    assert not reader["#omissions"].is_visible()
    reader["#color"].select_option("class")
    reader.press("Names")
    assert (reader.colors(range(n - 100, n)).min(axis=1) < 220).all()
    dense, thin = reader.colors(range(0, 100_000, 50)), reader.colors(range(100_000, 102_000))
    assert nearest_of(dense, [BLUE, ORANGE]).mean() == pytest.approx(0.5, abs=0.05)
    assert dense.min(axis=1).mean() < thin.min(axis=1).mean() - 50

    # While it is dragged the last picture slides, and at rest the same rows are in the same places.
    middle = reader.box("canvas").mean(axis=0)
    reader.drag([middle, middle + np.array([0, 10]), middle + np.array([0, 50])])
    assert (reader.colors(range(n - 100, n)).min(axis=1) < 220).all()
    slide = """({ figures: [figure] }) => {
      const pen = figure.canvas.getContext("2d");
      figure.camera.zoom(1.1);
      figure.camera.pan(0, -30);
      return figure.picture.draw(pen, true);
    }"""
    reader.module("figure", slide)
    across, down = reader.places(range(n - 90, n - 20)).astype(int).T
    darkest = minimum_filter(reader.screen().min(axis=2), 3)  # a stretched dot is blurred
    assert (darkest[down, across] < 230).all()

    # The graph holds a sixth of the rows, which is too few of a small patch to deny it a gap.
    patch = np.argsort(np.linalg.norm(cloud - 0.5, axis=1))
    for size, verdict in (200, "Cannot tell whether this is a real group."), (2000, "Not a group"):
        reader.select(np.sort(patch[:size]))
        assert reader.text("#reality").startswith(verdict)
        assert "of the 20,000 sampled rows" in reader.text("#reality")


def test_a_sample_says_so_and_has_its_own_neighbours(visit):
    reader = visit(lowdim.evaluate(X, Y).to_html(max_points=100))
    assert "sample of 100 of the 150 rows" in reader.text("#omissions")
    shown = np.array(reader.module("data", "({ data }) => [...data.rows]"))
    reader.search(str(shown[40]))
    true = shown[np.argsort(cdist(X[shown[[40]]], X[shown])[0])[1:16]]
    assert reader["#neighbors button"].all_inner_texts() == list(map(str, true))
    assert float(reader.pairs("#row")["column3"]) == X[shown[40], 2]


def test_the_command_passes_its_columns_ids_and_the_rows_that_it_left_out(visit, run):
    table = pd.DataFrame(X, columns=list("abcde")).assign(id=COLUMNS["id"], kind=LABELS)
    table.loc[[2, 9], "a"] = np.nan
    table.to_csv("t.csv", index=False)
    run("embed t.csv -o m.csv --method cmds --label kind --missing drop --report r.html -q")
    reader = visit(Path("r.html").read_text("utf-8"))
    assert reader.text("#omissions") == (
        "The map leaves out rows that have missing values: 2 of 150 (rows 3, 10)."
    )
    assert reader.is_on_screen("#omissions")
    reader.search('"093"')
    values = reader.pairs("#row")
    assert (reader.text("#row h2"), values["kind"]) == ("Row 94", LABELS[93])
    assert float(values["b"]) == X[93, 1]
    assert float(values["dim1"]) == pytest.approx(pd.read_csv("m.csv").dim1[93], abs=1e-4)


def test_a_notebook_shows_the_report_inline_and_apart_from_its_own_page(visit):
    frame = pd.DataFrame(X, index=pd.Index([f"cell {i}" for i in range(150)], name="cell"))
    evaluation = lowdim.evaluate(frame, Y, LABELS)
    notebook = f'<!doctype html><meta charset="utf-8"><h1>Notes</h1>{evaluation._repr_html_()}'
    reader = visit(notebook, is_framed=True)
    assert reader.page.locator("h1").all_inner_texts() == ["Notes"]
    reader.press(AWKWARD[1])
    assert pd.read_csv(reader.download()).cell.tolist() == frame.index[SECOND].tolist()
    assert "Trustworthiness" in reader.page.locator("details").text_content()
