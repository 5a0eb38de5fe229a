"""Take the picture of docs/report.md, in Chromium: python docs/pictures/report.py"""

import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import lowdim

wine = load_wine(as_frame=True)
X = scale(wine.data)
evaluation = lowdim.evaluate(X, lowdim.UMAP().fit_transform(X), labels=wine.target)

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
    )
    page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
    page.set_content(evaluation.to_html(columns=wine.data))
    page.locator(".name").first.click()
    page.mouse.move(0, 0)
    page.wait_for_selector("#traits table")
    page.screenshot(path=Path(__file__).with_name("report.png"))
