"""Checking labels before they are written, and the label "forget" in a log."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import SpamFilter
from streamnb.consumers.kafka import Topics
from streamnb.consumers.kafka.worker.routes import outcomes_of
from streamnb.consumers.records.message import Message
from tests.serving.helpers import processor, reasons, records, stored

TEXTS = ["win a prize", "lunch at noon", "cash for lunch"]
HISTORY = st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["spam", "ham", "forget"])))


@given(HISTORY, st.integers(1, 8))
def test_a_log_with_forgetting_gives_the_librarys_answers_however_it_is_cut(history, size):
    ours, model, expected = processor("spam", is_log=True), SpamFilter(), []
    for number, label in history:
        expected.append(pytest.approx(model.predict_proba_one(TEXTS[number])))
        if label == "forget":
            model.forget_one(TEXTS[number], id=number)
        else:
            model.learn_one(TEXTS[number], label, id=number)
    log, found = [Message(TEXTS[number], label, number) for number, label in history], []
    for start in range(0, len(log), size):
        for first, results in ours.apply_log(log[start : start + size]):
            assert start + first == len(found)
            found += [answer["probabilities"] for answer in records(results)]
    assert found == expected
    assert ours.served.model.n_learned == model.n_learned


def test_forget_is_a_class_like_any_other_to_other_models_and_no_label_in_a_file():
    batch, other = [Message("hi", "forget")], processor("multinomial", is_log=True)
    list(other.apply_log(batch))
    assert other.served.model.classes_ == ["forget"]
    assert reasons(processor("spam").learn(batch)) == [(0, "unknown_label")]


@given(
    st.sampled_from(["spam", "multinomial"]),
    st.sampled_from([0, 2]),
    st.lists(
        st.builds(
            Message,
            st.sampled_from([*TEXTS, None]),
            st.sampled_from(["spam", "ham", "other", 1, True, None, []]),
            weight=st.sampled_from([None, 2, -1, 1e9]),
        ),
        max_size=6,
    ),
)
def test_a_check_changes_nothing_and_finds_the_first_refusal(kind, explain, batch):
    ours = processor(kind, {"alpha": "auto"}, explain=explain)
    ours.learn([Message("hello", "ham"), Message("cash", "spam")])
    before = stored(ours.served)
    checked = reasons(ours.check(batch))
    assert stored(ours.served) == before
    assert checked[:1] == reasons(ours.learn(batch))[:1]


def test_a_forget_on_a_shared_topic_is_not_routed_as_an_event():
    ours, topics = processor("spam", is_log=True), Topics.named("a", events="a.labels")
    batch = [Message("hi"), Message("hi", "ham"), Message("hi", "forget")]
    parts = ours.apply_log(batch, labels_optional=True)
    outcomes = [each for _, part in parts for each in outcomes_of(part, topics.labels, topics)]
    assert outcomes == ["unsure", None, None]
