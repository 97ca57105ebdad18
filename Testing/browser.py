"""Headless Chromium, for pages on disk."""

import os
import shutil
from contextlib import contextmanager

import pytest

_QUIET = ("no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "disable-quic")


@contextmanager
def chromium(downloads):
    webdriver = pytest.importorskip("selenium.webdriver")
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not (browser and (driver := shutil.which("chromedriver"))):
        pytest.skip("Chromium and chromedriver are not on the PATH.")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ("headless", "disable-gpu", "disable-dev-shm-usage", "window-size=1366,860", *_QUIET, *as_root):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as window:
        yield window


def until(condition, seconds=30):
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(None, seconds, 0.02).until(lambda _: condition())
