"""The controls of the report and the index, in a real browser."""

import json
from dataclasses import replace

import numpy as np
import pytest

from PlacentaSegLib.cohort.review import decide
from PlacentaSegLib.exam import Stack
from PlacentaSegLib.measure import measure
from PlacentaSegLib.pipeline.exam import StackResult
from PlacentaSegLib.report import write_exam_report
from PlacentaSegLib.volume import Volume
from Testing.batches import IMAGE, MADE, batch, given_cases, rows_in, without_a_slice
from Testing.browser import chromium, until
from Testing.commands import run_json
from Testing.pregnancies import restored

selenium = pytest.importorskip("selenium.webdriver")
Keys = selenium.Keys

HOSTILE = "</script><img src=x onerror=alert(1)>"
ORANGE = """
const canvas = document.querySelectorAll("#planes canvas")[arguments[0]], { width, height } = canvas;
const { data } = canvas.getContext("2d").getImageData(0, 0, width, height), places = [];
for (let at = 0; at < data.length; at += 4) {
  const orange = data[at] > 200 && data[at + 1] < 150 && data[at + 2] < 70;
  if (orange) places.push([(at / 4 % width) / width, at / 4 / width / height]);
}
return places;
"""


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def window(downloads):
    with chromium(downloads) as opened:
        yield opened


@pytest.fixture
def browser(window):
    yield window
    assert window.get_log("browser") == []


def press(browser, *keys):
    selenium.ActionChains(browser).send_keys(*keys).perform()


def one(browser, selector):
    return browser.find_element("css selector", selector)


def texts(browser, selector):
    return [each.text for each in browser.find_elements("css selector", selector) if each.is_displayed()]


def test_the_report_shows_every_slice_of_every_stack_the_right_way_round(browser, tmp_path):
    labels = np.zeros((40, 40, 12), np.uint8)
    labels[5:35, 5:35, 1:11], labels[25:35, 25:35, 6:11] = 2, 1  # at the mother's right, front and top
    grid = Volume(labels, np.diag([2, 2, 5, 1]))
    own, turned = replace(MADE, labels=grid, review_slices=(8, 3)), restored(grid, (1, 0, 2), (True, False, False))
    stacks = [
        StackResult(Stack("first", grid), True, "", own),
        StackResult(Stack(HOSTILE, turned), True, "", replace(own, labels=turned, review_slices=(7,))),
        StackResult(Stack("scout", IMAGE), False, "It is a localiser."),
    ]
    write_exam_report(stacks, own, tmp_path / "a.html", measurements=measure(own, weeks=24), os=(20, 20, 10))
    browser.get((tmp_path / "a.html").as_uri())
    number = one(browser, "#number")
    assert texts(browser, "#tabs button") == ["first", HOSTILE, "scout (not used)"]
    for start in ("8", "7"):
        until(lambda start=start: number.text == start)
        assert browser.execute_script("return tab.view.planes[0].letters") == ["A", "L", "P", "R"]
        assert np.max(browser.execute_script(ORANGE, 0)) < 0.5
        assert all(np.max(browser.execute_script(ORANGE, plane), axis=0)[1] < 0.55 for plane in (1, 2))
        press(browser, "s")
    until(lambda: len(browser.find_elements("css selector", "#sheet canvas")) == IMAGE.shape[2])
    one(browser, "#tabs button").click()
    until(lambda: number.text == "8")

    press(browser, "o")
    assert not browser.execute_script(ORANGE, 0)
    press(browser, "o", *[Keys.DOWN] * 2)
    assert number.text == "10" and browser.execute_script(ORANGE, 0)
    press(browser, *[Keys.DOWN] * 3)
    assert number.text == "11" and not browser.execute_script(ORANGE, 0)
    for key, expected in (("d", "8"), ("d", "3"), ("i", "2")):
        press(browser, key)
        assert number.text == expected
    origin = selenium.common.actions.wheel_input.ScrollOrigin.from_element(one(browser, "#planes canvas"))
    selenium.ActionChains(browser).scroll_from_origin(origin, 0, 100).perform()
    until(lambda: number.text == "3")
    selenium.ActionChains(browser).move_to_element_with_offset(
        one(browser, "#planes :last-child"), 0, -55
    ).click().perform()
    assert int(number.text) > 6
    one(browser, "#sheet :nth-child(5)").click()
    assert number.text == "4" and one(browser, "#charts .point").is_displayed()


def test_the_index_sorts_and_filters_and_its_decisions_reach_the_table(browser, downloads, tmp_path):
    out = tmp_path / "out"
    batch(given_cases(tmp_path, {"b10": 0.05, HOSTILE: 0.15, "b9": 0.1}), out)
    browser.get((out / "index.html").as_uri())
    assert texts(browser, "tbody th") == [HOSTILE, "b9", "b10"]
    for column, order in ((2, [HOSTILE, "b9", "b10"]), (2, ["b10", "b9", HOSTILE]), (5, ["b10", HOSTILE, "b9"])):
        one(browser, f"thead th:nth-child({column}) button").click()
        assert texts(browser, "tbody th") == order
    assert one(browser, "tbody img").get_property("naturalWidth") > 100

    one(browser, "#begin").click()
    for name, keys in (("b10", ["a"]), (HOSTILE, ["n"]), ("b9", ["p"]), (HOSTILE, ["t"])):
        until(lambda name=name: one(browser, "#current").text == name and one(browser, "iframe[data-ready=yes]"))
        press(browser, *keys)
    until(lambda: browser.switch_to.active_element == one(browser, "#bar input"))
    press(browser, "a bad <b>one", Keys.ENTER, "x")
    until(lambda: one(browser, "#current").text == "b9" and one(browser, "iframe[data-ready=yes]"))
    press(browser, Keys.ESCAPE)
    until(lambda: not one(browser, "dialog").is_displayed())
    one(browser, "tbody tr:last-child [value=accepted]").click()

    browser.refresh()
    assert one(browser, "#counts").text == "2 accepted, 1 excluded, 0 undecided"
    one(browser, "#filter [value=excluded]").click()
    assert texts(browser, "tbody th") == [HOSTILE]
    one(browser, "#filter [value=all]").click()
    one(browser, "#search").send_keys("B1")
    assert texts(browser, "tbody th") == ["b10"]
    one(browser, "#save").click()
    until(lambda: (downloads / "decisions.json").exists() and (downloads / "decisions.json").stat().st_size)

    decide(out, "b9", "", corrections={"b9": without_a_slice(MADE)[0]})
    run_json("review", out, downloads / "decisions.json")
    expected = [("accepted", ""), ("excluded", "a bad <b>one"), ("", "")]
    assert [(row["decision"], row["note"]) for row in rows_in(out)] == expected
    assert len(json.loads((downloads / "decisions.json").read_text())["decisions"]) == 3
    browser.refresh()
    assert one(browser, "#counts").text == "1 accepted, 1 excluded, 1 undecided"
    assert not one(browser, "#unsaved").is_displayed()
    browser.get(one(browser, "tbody th a").get_attribute("href"))
    assert one(browser, "#decision").text == "Excluded. a bad <b>one"
