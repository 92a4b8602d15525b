"""Repeated and corrected reports."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import AutoTune, SpamFilter, load, save
from streamnb.spam import reports
from tests.spam.samples import NOTE, PITCH, mail, stream, trained

PROBES = [PITCH, NOTE, *(text for text, _ in stream(10, seed=9))]


def assert_same(ours, expected):
    assert (ours.n_learned, ours.n_features) == (expected.n_learned, expected.n_features)
    scores = [[model.score_one(text) for text in PROBES] for model in (ours, expected)]
    np.testing.assert_allclose(*scores, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("size", [0, 20, 511, 512, 513, 514, 515])
@pytest.mark.parametrize("labels", [["spam", "spam"], ["ham", "spam"], ["spam", "ham", "Spam", 1]])
def test_only_the_last_report_counts_and_only_once(size, labels):
    ours, once = trained(stream(size)), trained(stream(size))
    for label in labels:
        ours.learn_one(PITCH, label, id="m1")
    once.learn_one(PITCH, "spam")
    for model in (ours, once):
        model.learn_one(NOTE, "ham")
    assert_same(ours, once)


@given(
    st.lists(
        st.tuples(st.integers(0, 7), st.booleans(), st.sampled_from([0.5, 1, 3])), max_size=30
    ),
    st.sampled_from([None, 2, 50]),
    st.sampled_from([0, 2]),
)
def test_any_reports_equal_each_message_learned_once_in_its_first_place(
    history, half_life, min_count
):
    texts = [text for text, _ in stream(8)]
    ours, once = (SpamFilter(half_life=half_life, min_count=min_count) for _ in range(2))
    final = {}
    for number, label, weight in history:
        ours.learn_one(texts[number], label, weight, id=number)
        if final.get(number, [None])[0] != label:
            final[number] = label, weight
    for number, (label, weight) in final.items():
        once.learn_one(texts[number], label, weight)
    assert_same(ours, once)


@pytest.mark.parametrize("age", [150, 250, 1500])
def test_a_correction_long_after_the_message_has_faded(age):
    ours, once = SpamFilter(half_life=1), SpamFilter(half_life=1)
    for model, first in [(ours, "ham"), (once, "spam")]:
        model.learn_one(PITCH, first, id="m1")
        model.learn_many([NOTE] * age, ["ham"] * age)
        model.learn_many([PITCH, NOTE], ["spam", "ham"])
        model.learn_one(PITCH, "spam", id="m1")
    assert_same(ours, once)


def test_a_correction_after_its_tokens_were_evicted():
    ours = SpamFilter(max_features=100)
    ours.learn_one("quite unusual wording", "ham", id="m1")
    ours.learn_many(*zip(*stream(100), strict=True))
    ours.learn_one("quite unusual wording", "spam", id="m1")
    assert (ours.n_learned, ours.n_features <= 100) == (101, True)
    assert ours.score_one(PITCH) > 0 > ours.score_one(NOTE)


def test_another_content_or_another_id_is_another_message():
    ours = SpamFilter()
    pairs = [(PITCH, "spam"), (NOTE, "ham"), (PITCH, "spam"), (PITCH, "spam"), (PITCH, "spam")]
    ours.learn_many(*zip(*pairs, strict=True), ids=["m1", "m1", "m2", None, None])
    assert_same(ours, trained(pairs))


def test_headers_added_on_the_way_do_not_make_another_message():
    ours = SpamFilter()
    ours.learn_one(mail(PITCH), "spam", id="m1")
    ours.learn_one(mail(PITCH, headers="X-Spam-Flag: YES\nStatus: RO\n"), "spam", id="m1")
    assert ours.n_learned == 1


def through_a_file(model, folder):
    save(model, folder / "model")
    return load(folder / "model")


@pytest.mark.parametrize("half_life", [None, 20])
@pytest.mark.parametrize(
    "copy", [through_a_file, lambda model, _: pickle.loads(pickle.dumps(model))]
)
def test_reports_survive_a_restart(tmp_path, copy, half_life):
    ours, once = SpamFilter(half_life=half_life), SpamFilter(half_life=half_life)
    for model, label in [(ours, "ham"), (once, "spam")]:
        model.learn_one(PITCH, label, id="m1")
        model.learn_one(NOTE, "ham", id="m2")
        model.learn_many(*zip(*stream(40), strict=True))
    ours = copy(ours, tmp_path)
    ours.learn_one(PITCH, "spam", id="m1")
    ours.learn_one(NOTE, "ham", id="m2")
    assert_same(ours, once)


def test_reports_survive_a_merge():
    ours, other = trained(), SpamFilter()
    other.learn_one(PITCH, "ham", id="m1")
    ours.merge(other)
    ours.learn_one(PITCH, "spam", id="m1")
    assert_same(ours, trained([*stream(60), (PITCH, "spam")]))


def test_reports_inside_a_batch_and_a_tuner():
    tuned = AutoTune(SpamFilter(), alphas=[0.05], min_counts=[0])
    texts, labels = [PITCH, NOTE, NOTE, PITCH], ["ham", "ham", "ham", "spam"]
    probabilities = tuned.score_then_learn(texts, labels, ids=np.array([1, 2, 2, 1]))
    tuned.learn_one(NOTE, "ham", id=2)
    assert probabilities.shape == (4, 2)
    assert_same(tuned, trained([(PITCH, "spam"), (NOTE, "ham")]))


def test_an_unlearned_report_can_be_made_again():
    ours = trained()
    ours.learn_one(PITCH, "spam", id="m1")
    with pytest.raises(ValueError, match="is learned as spam"):
        ours.unlearn_one(PITCH, "ham", id="m1")
    ours.unlearn_one(PITCH, "spam", id="m1")
    assert_same(ours, trained())
    ours.learn_one(PITCH, "spam", id="m1")
    assert ours.n_learned == 61


def test_only_the_latest_reports_are_remembered(monkeypatch):
    monkeypatch.setattr(reports, "MOST_REPORTS", 3)
    ours = SpamFilter()
    ours.learn_many([PITCH] * 7, ["spam"] * 7, ids=[0, 1, 2, 3, 1, 2, 3])
    assert ours.n_learned == 4
    ours.learn_one(PITCH, "spam", id=0)
    assert ours.n_learned == 5
