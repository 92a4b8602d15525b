import gzip
import json
import os
import pty
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics as reference

import streamnb
from tests.corpora import corpus_path
from tests.files.samples import shop, texts, write_texts

COMMAND = [sys.executable, "-m", "streamnb.consumers"]


def plain_loop(model, rows, delay=0):
    """The true labels and probabilities of the rows that got a prediction."""
    scored = []
    for number, (x, y) in enumerate(rows):
        if chances := model.predict_proba_one(x):
            scored.append((y, chances))
        if number >= delay:
            model.learn_one(*rows[number - delay])
    classes = sorted(model.classes_)
    table = np.array([[chances.get(c, 0) for c in classes] for _, chances in scored])
    best = [max(chances, key=chances.get) for _, chances in scored]
    return [y for y, _ in scored], best, table


@pytest.mark.parametrize("delay", [0, 1, 40])
@pytest.mark.parametrize(
    ("file", "kind", "rows"), [("texts.csv", "multinomial", texts()), ("shop.csv", "mixed", shop())]
)
def test_figures_are_those_of_the_library_in_a_plain_loop(cli, file, kind, rows, delay):
    outcome = cli(f"evaluate {file} --json --delay {delay}")
    truth, best, table = plain_loop(streamnb.create(kind), rows, delay)
    found = outcome.json
    assert f"model: {kind}" in outcome.err
    assert (found["events"], found["scored"]) == (300, 299 - delay)
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(truth, best))
    assert found["log_loss"] == pytest.approx(reference.log_loss(truth, table.clip(1e-15)))
    one_hot = np.array(truth)[:, None] == np.unique(truth)
    assert found["roc_auc"] == pytest.approx(reference.roc_auc_score(one_hot, table), abs=2e-4)


@pytest.mark.parametrize(
    ("name", "options", "events", "kind", "least"),
    [
        ("sms.tsv", "", 5574, "spam", 0.98),
        ("sms-kaggle.csv", "--encoding latin-1", 5572, "spam", 0.98),
        ("youtube", "", 1956, "multinomial", 0.85),
        ("spamassassin.jsonl.gz", "", 6046, "spam", 0.97),
    ],
)
@pytest.mark.slow
def test_public_files(cli, name, options, events, kind, least):
    found = cli(f"evaluate --json {options}", corpus_path(name)).json
    assert (found["events"], found["skipped"], found["model"]) == (events, 0, kind)
    assert found["accuracy"] > least
    assert not found["sorted_by_label"]


def test_a_mistyped_label_is_pointed_out(cli, tmp_path):
    rows = [(x, "spam" if y == "billing" else "ham") for x, y in texts()]
    write_texts(tmp_path / "spam.csv", [("hi", "spma"), *rows])
    found = cli("evaluate spam.csv --json").json
    assert (found["model"], found["skipped_rows"][0]["line"]) == ("spam", 2)
    assert sum(found["verdicts"]["ham"].values()) == found["classes"]["ham"]["events"]
    assert "only once as a label" in cli("evaluate spam.csv --model multinomial").err


def test_a_sorted_file_is_noticed_and_shuffle_mends_it(cli, tmp_path):
    write_texts(tmp_path / "sorted.csv", sorted(texts(), key=lambda row: row[1]))
    assert "--shuffle" in cli("evaluate sorted.csv").err
    shuffled = cli("evaluate sorted.csv --shuffle --json")
    assert "--shuffle" not in shuffled.err
    assert shuffled.json["events"] == 300


def test_bad_rows_are_reported_with_their_lines(cli, tmp_path):
    (tmp_path / "bad.csv").write_text("text,label\nhi,a\nno label,\n\nshort\nho,b\nhe,b\n")
    outcome = cli("evaluate bad.csv --json")
    assert [row["line"] for row in outcome.json["skipped_rows"]] == [3, 5]
    assert "bad.csv, line 5: skipped: the row has 1 cells, not 2" in outcome.err
    strict = cli("evaluate bad.csv --strict")
    assert (strict.status, strict.out) == (1, "")
    assert "error: bad.csv, line 3" in strict.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.csv", "missing.csv: No such file"),
        ("", "FILE"),
        ("texts.csv --label-field topic", "its columns are text, label"),
        ("texts.csv --model spam", "only 0 of 300 rows could be used"),
        ("texts.csv --encoding klingon", "no text encoding named klingon"),
        ("shop.csv --model gaussian", "cannot take the words in area"),
        ("shop.csv --model spam", "--text-field"),
        ("shop.csv --label-field amount --max-classes 100", "100 classes"),
        ("texts.csv --report texts.csv", "would be overwritten"),
        ("texts.csv --report no/folder.html", "no/folder.html: No such file"),
    ],
)
def test_mistakes_get_a_line_that_names_the_cause(cli, line, cause):
    outcome = cli(f"evaluate {line}")
    assert outcome.status == 1
    assert cause in outcome.err.splitlines()[-1]


def test_a_label_of_its_own_for_most_rows_is_pointed_out(cli):
    assert "an id or an amount" in cli("evaluate shop.csv --label-field amount").err


def test_control_codes_in_labels_do_not_reach_the_terminal(cli, tmp_path):
    write_texts(tmp_path / "odd.csv", [("hi", "\x1b[31mred"), ("ho", "[bold]x")] * 3)
    shown = cli("evaluate odd.csv").out
    assert "\x1b" not in shown
    assert "[bold]x" in shown


def test_gzip_on_standard_input_with_a_progress_bar():
    lines = "".join(json.dumps({"text": x, "label": y}) + "\n" for x, y in texts())
    screen, terminal = pty.openpty()
    try:
        done = subprocess.run(
            [*COMMAND, "evaluate", "-", "--json", "--shuffle"],
            input=gzip.compress(lines.encode()),
            stdout=subprocess.PIPE,
            stderr=terminal,
            env={**os.environ, "TERM": "xterm"},
            check=True,
        )
        shown = b""
        os.write(terminal, b"\0")
        while b"\0" not in shown:
            shown += os.read(screen, 1 << 16)
    finally:
        os.close(terminal)
        os.close(screen)
    assert json.loads(done.stdout)["events"] == 300
    assert b"300 rows" in shown


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(cli, tmp_path):
    def peak(repeats):
        write_texts(tmp_path / "long.csv", texts() * repeats)
        tracemalloc.start()
        try:
            assert cli("evaluate long.csv --json").json["events"] == 300 * repeats
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    cli("evaluate texts.csv")
    assert peak(400) < 1.15 * peak(80)
