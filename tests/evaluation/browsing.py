"""What a person does to a report and sees in it, through Playwright."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
AWKWARD = ["$x^$", "</script><!-- & \"é'", "<b>x</b>"]  # in the legend's order
_AT_REST = "document.body?.dataset.ready && !document.querySelector('[aria-busy=true]')"


def blobs():
    """Three groups of 50 rows, a faithful map of them, and their labels."""
    groups = np.arange(150) % 3
    X = np.random.default_rng(0).normal(size=(150, 5))
    X[:, :2] += np.array([[0, 0], [14, 0], [7, 12]])[groups]
    return X, X[:, :2], np.array(AWKWARD)[groups]


def loneliest(Y, among=slice(None)):
    """The row that is easiest to click."""
    return int(np.arange(len(Y))[among][np.sort(cdist(Y[among], Y), axis=1)[:, 1].argmax()])


def around(places, margin=8):
    """The corners of a box around some places."""
    (left, top), (right, bottom) = places.min(axis=0) - margin, places.max(axis=0) + margin
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


class Reader:
    """An open report. Each action waits until the page has answered it."""

    def __init__(self, page, frame):
        self.page, self.frame = page, frame
        self._touches = page.context.new_cdp_session(page)
        self.rest()

    def __getitem__(self, selector):
        return self.frame.locator(selector)

    def rest(self):
        self.frame.wait_for_function(_AT_REST)

    def module(self, name, function, argument=None):
        """Call `function(module, argument)` in the page."""
        script = f"async (given) => ({function})(await import('lowdim/{name}.js'), given)"
        return self.frame.evaluate(script, argument)

    def text(self, selector):
        return self[selector].inner_text()

    def press(self, name, **options):
        """Click the button of this name."""
        self.frame.get_by_role("button", name=name, exact=True).first.click(**options)
        self.rest()

    def type(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.rest()

    def search(self, query):
        self["#search"].fill(query)
        self.type("Enter")
        return self.selected()

    def select(self, rows):
        """Select rows that no gesture could."""
        self.module("state", "(s, rows) => s.select(Int32Array.from(rows), '')", rows.tolist())
        self.rest()

    def selected(self):
        return self.module("state", "({ state }) => [...(state.selection?.rows ?? [])]")

    def pairs(self, selector):
        names, values = (self[f"{selector} {tag}"].all_inner_texts() for tag in ("dt", "dd"))
        return dict(zip(names, values, strict=True))

    def table(self, selector):
        """The texts of a table's cells, with its header first."""
        script = "(table) => [...table.rows].map((r) => [...r.cells].map((c) => c.textContent))"
        return self[f"{selector} table"].evaluate(script)

    def download(self):
        with self.page.expect_download() as started:
            self.press("Download CSV")
        return Path(started.value.path())

    def box(self, selector, index=0):
        """An element's top left and bottom right corners in the window."""
        box = self[selector].nth(index).bounding_box()
        return np.cumsum([[box["x"], box["y"]], [box["width"], box["height"]]], axis=0)

    def is_on_screen(self, selector, index=0):
        low, high = self.box(selector, index)
        return (low >= 0).all() and (high <= [*self.page.viewport_size.values()]).all()

    def places(self, rows, panel=0):
        """Where some rows are drawn in the window."""
        script = "({ figures }, [panel, rows]) => rows.map(figures[panel].camera.locator())"
        pixels = self.module("figure", script, [panel, np.ravel(rows).tolist()])
        return self.box("canvas", panel)[0] + pixels

    def screen(self):
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)

    def colors(self, rows, panel=0):
        """The colours on screen where some rows are drawn."""
        self.page.mouse.move(0, 0)
        across, down = self.places(rows, panel).astype(int).T
        return self.screen()[down, across]

    def are_lit(self, rows, panel=0):
        return self.colors(rows, panel).min(axis=1) < 150  # dimmed colours are near white

    def click(self, row, panel=0):
        self.page.mouse.click(*self.places(row, panel)[0])
        self.rest()

    def drag(self, path, with_shift=False, let_go=True):
        mouse, keyboard = self.page.mouse, self.page.keyboard
        if with_shift:
            keyboard.down("Shift")
        mouse.move(*path[0])
        mouse.down()
        for place in path[1:]:
            mouse.move(*place)
        if let_go:
            mouse.up()
            keyboard.up("Shift")
            self.rest()

    def touch(self, *paths):
        """Move a finger along each path, as the browser's own input, which may scroll the page."""
        for step, places in enumerate(zip(*paths, strict=True)):
            fingers = [{"x": float(x), "y": float(y), "id": i} for i, (x, y) in enumerate(places)]
            self._send("touchMove" if step else "touchStart", fingers)
        self.page.wait_for_timeout(100)  # a finger that has stopped throws nothing
        self._send("touchEnd", [])
        self.rest()

    def _send(self, kind, fingers):
        self._touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.frame.evaluate("new Promise((f) => requestAnimationFrame(() => setTimeout(f)))")
        self.rest()
