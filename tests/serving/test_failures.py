"""Whatever a message makes go wrong, it is answered or refused, and the others are learned once."""

import pytest

from streamnb import SpamFilter
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving import inputs
from streamnb.spam import lookalikes
from tests.library.test_rows import PanicException
from tests.serving.helpers import processor, reasons, records, stored

GOOD = [Message("win cash", "spam", id=1), Message("team lunch", "ham")] * 2


def raising(error):
    def fail(*_):
        raise error("secret")

    return fail


def test_a_latin_word_before_an_armenian_full_stop_is_answered():
    results = processor("spam").predict_then_learn([Message("Բարև, ես գնեցի նոր iPhone։", "ham")])
    assert (results.accepted, results.refusals) == ([0], [])


@pytest.mark.parametrize("error", [IndexError, ValueError, RecursionError, PanicException])
@pytest.mark.parametrize("place", [(lookalikes, "unmask"), (inputs, "email_bytes")])
@pytest.mark.parametrize("explain", [0, 3])
def test_any_error_refuses_its_message_alone_and_is_not_quoted(monkeypatch, error, place, explain):
    clean, troubled = processor("spam", explain=explain), processor("spam", explain=explain)
    expected = records(clean.predict_then_learn(GOOD))
    monkeypatch.setattr(*place, raising(error))
    batch = [*GOOD[:2], Message(email="Subject: hi\n\nwоrd", label="spam"), *GOOD[2:]]
    results = troubled.predict_then_learn(batch)
    assert reasons(results) == reasons(troubled.predict(batch)) == [(2, "refused_by_model")]
    assert results.refusals[0][1].detail == f"the model raised {error.__name__}"
    assert records(results) == expected
    assert stored(troubled.served) == stored(clean.served)


@pytest.mark.parametrize("explain", [0, 3])
def test_a_lack_of_memory_is_no_refusal(monkeypatch, explain):
    monkeypatch.setattr(lookalikes, "unmask", raising(MemoryError))
    with pytest.raises(MemoryError):
        processor("spam", explain=explain).predict_then_learn([Message("wоrd", "spam")])


def test_an_explanation_that_fails_costs_only_the_reasons(monkeypatch):
    plain, explaining = processor("spam"), processor("spam", explain=3)
    monkeypatch.setattr(SpamFilter, "explain_one", raising(KeyError))
    expected = [record | {"reasons": []} for record in records(plain.predict_then_learn(GOOD))]
    assert records(explaining.predict_then_learn(GOOD)) == expected
    assert stored(explaining.served) == stored(plain.served)


def test_a_class_or_an_id_that_utf8_cannot_hold_is_answered():
    batch = [Message("a", "caf\udce9"), Message("a", "b", id="\udce9"), Message("a", "b")]
    _, second, third = records(processor().predict_then_learn(batch))
    assert (second["id"], second["prediction"]) == ("\udce9", "caf\udce9")
    assert third["probabilities"] == {"caf\udce9": 0.5, "b": 0.5}
