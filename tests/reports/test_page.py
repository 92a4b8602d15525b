"""The report, as headless Chromium shows it."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import streamnb
from streamnb.consumers.reports.study import ALPHAS, MIN_COUNTS, WARM_UP
from tests.files.samples import shop, texts, write_csv, write_shop, write_texts

pytestmark = pytest.mark.slow

MARKUP = "<script>document.title='run'</script><img src=x onerror=alert(1)> $\\bad{ {{7*7}}"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    for flag in [*flags.split(), "disable-component-update", "disable-sync"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


def evaluate(data, *options):
    command = [sys.executable, "-m", "streamnb.consumers", "evaluate", data, "--json", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return json.loads(done.stdout)


def show(browser, data, *options):
    """Opens the report on a file, checks that it is whole, and gives the command's figures."""
    page = data.with_name("report.html")
    figures = evaluate(data, "--report", page, *options)
    browser.get(page.as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    for width in (420, 1280):
        browser.set_window_size(width, 900)
        assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
    return figures


def shown(browser, selector):
    return [each.text for each in browser.find_elements(By.CSS_SELECTOR, selector)]


@pytest.fixture(scope="class")
def text_report(browser, tmp_path_factory):
    data = tmp_path_factory.mktemp("report") / "texts.csv"
    write_texts(data)
    return data, show(browser, data)


class TestTextReport:
    def test_it_shows_the_figures_and_does_not_change_them(self, browser, text_report):
        data, figures = text_report
        plain = evaluate(data)
        assert figures["confusion"] == plain["confusion"]
        assert figures["log_loss"] == pytest.approx(plain["log_loss"])
        assert shown(browser, "#accuracy") == [f"{figures['accuracy']:.2%}"]
        cells = [str(n) for row in figures["confusion"].values() for n in row.values()]
        assert shown(browser, ".matrix td") == cells
        for chart in ("learning", "settings", "roc", "calibration"):
            assert browser.find_element(By.CSS_SELECTOR, f"#{chart} img").size["height"] > 100
        assert "invoice" in shown(browser, "#features bdi")

    def test_the_best_cell_is_the_best_of_separate_runs(self, browser, text_report):
        xs, ys = map(list, zip(*texts(), strict=True))

        def loss(cell):
            model = streamnb.MultinomialNB(cell[0], min_count=cell[1])
            chances = model.score_then_learn(xs, ys)
            truth = np.array(ys)[:, None] == model.classes_
            errors = chances.argmax(axis=1) != truth.argmax(axis=1)
            return errors.sum() + np.square(chances - truth).sum() / 2

        alpha, count = min(((a, m) for a in ALPHAS for m in MIN_COUNTS), key=loss)
        assert shown(browser, "pre") == [
            f"streamnb set --name NAME --alpha {alpha:g} --min-count {count}"
        ]

    def test_mistakes_are_the_worst_and_explained_as_of_then(self, browser, text_report):
        model, mistakes = streamnb.MultinomialNB(), []
        for x, y in texts():
            if model.n_learned >= WARM_UP:
                mistakes.append((model.explain_one(x, y).score, x, model.explain_one(x)))
            model.learn_one(x, y)
        worst = sorted(mistakes, key=lambda each: each[0])[:8]
        assert shown(browser, "blockquote") == [x for _, x, _ in worst]
        word, weight = next(iter(worst[0][2].features.items()))
        assert shown(browser, ".reasons li")[0] == f"{word} {weight:+.2f}"


def test_numbers_get_histograms_and_a_normality_test(browser, tmp_path):
    write_shop(tmp_path / "shop.csv", shop(1000))
    show(browser, tmp_path / "shop.csv")
    assert shown(browser, "#numbers h3") == ["amount", "age"]
    assert len(shown(browser, "#numbers img")) == 2
    assert shown(browser, "#numbers td:last-child") == ["transform"] * 2 + ["keep"] * 2


def test_markup_in_the_data_stays_text(browser, tmp_path):
    rows = [(f"{MARKUP} {x}", n % 5, f"{y}$ 中{MARKUP}") for n, (x, y) in enumerate(texts())]
    data = tmp_path / "<b>data.csv"
    write_csv(data, ["text", f'"{MARKUP}', "label"], rows)
    show(browser, data, "--model", "mixed")
    assert browser.title.startswith("<b>data.csv")
    assert shown(browser, "script, [onerror], h1 b") == []
    assert shown(browser, "blockquote")[0].startswith(MARKUP)
    assert shown(browser, "#numbers h3") == [f'"{MARKUP}']


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ([("alone", "a")], "", "Events"),
        ([(x, "a") for x, _ in texts(50)], "", "100.00%"),
        ([(x, n % 30) for n, (x, _) in enumerate(texts())], "--delay 5", "commonest confusions"),
        (sorted(texts(), key=lambda row: row[1]), "--alpha auto", "sorted by label"),
        ([(x, "spam" if y == "billing" else "ham") for x, y in texts()], "", "taken for"),
    ],
    ids=["one row", "one class", "thirty classes", "sorted", "spam"],
)
def test_unusual_streams(browser, tmp_path, rows, options, expected):
    write_texts(tmp_path / "in.csv", rows)
    show(browser, tmp_path / "in.csv", *options.split())
    assert expected in shown(browser, "main")[0]
