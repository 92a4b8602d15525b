"""A filter from model file format 1 keeps all that it had learned."""

from pathlib import Path

import pytest

from streamnb import SpamFilter, load, save
from tests.spam.samples import cells, mail, stream

# The file has learned `stream(300)`, then these as ham, and its `extra` has scores that it gave.
LISTED = mail("Odd wording", headers="List-Id: <a.example>\nIn-Reply-To: <1@b>\nSubject: Hi\n")
REPORTS = {"m1": "Your gym is half price", "m2": LISTED, None: "Quite unusual phrasing"}
WORDS = {"m1": "gym", "m2": "odd", None: "unusual"}


@pytest.fixture(params=["loaded", "saved again", "merged"])
def old(request, tmp_path):
    model = load(Path(__file__).parent / "format1-reports.snb")
    if request.param == "saved again":
        save(model, tmp_path / "model")
        return load(tmp_path / "model")
    if request.param == "merged":
        model, other = SpamFilter(), model
        model.merge(other)
    return model


def test_it_scores_as_it_did():
    model = load(Path(__file__).parent / "format1-reports.snb")
    texts, scores = zip(*model._extra, strict=True)
    assert [model.score_one(text) for text in texts] == pytest.approx(scores, rel=1e-9)


@pytest.mark.parametrize("id", ["m1", "m2"])
def test_its_reports_are_repeated_and_corrected(old, id):
    old.learn_one(REPORTS[id], "ham", id=id)
    assert cells(old)[WORDS[id]] == [1, 0, 0, 0]
    for _ in range(2):
        old.learn_one(REPORTS[id], "spam", id=id)
    assert (old.n_learned, cells(old)[WORDS[id]][:3]) == (303, [0, 0, 1])


@pytest.mark.parametrize("id", REPORTS)
def test_its_reports_are_unlearned(old, id):
    old.learn_one(mail("xyzzy", headers="List-Id: <a.example>\n"), "ham")
    old.unlearn_one(REPORTS[id], "ham", id=id)
    assert WORDS[id] not in cells(old)
    assert (old.n_learned, cells(old)["list-id: a.example"][0]) == (303, 1)


def test_it_goes_on_learning(old):
    texts, labels = zip(*stream(400, seed=1), strict=True)
    chances = old.score_then_learn(texts, labels)[:, 1]
    right = [
        (chance > 0.5) == (label == "spam") for chance, label in zip(chances, labels, strict=True)
    ]
    assert sum(right) > 380
