"""Repeated and corrected reports."""

import copy
import email
import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import AutoTune, SpamFilter, load, save
from streamnb.spam import reports
from tests.spam.samples import NOTE, PITCH, cells, mail, prose, stream, trained

ODD = "Your gym membership is now half price"
PROBES = [PITCH, NOTE, ODD, *(text for text, _ in stream(10, seed=9))]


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
    st.sampled_from([0, 2]),
    st.randoms(),
)
def test_unlearning_any_reports_in_any_order_takes_back_all_that_they_added(
    history, min_count, rng
):
    texts = [f"{text} {prose(600 * (i == 0))}" for i, (text, _) in enumerate(stream(8, seed=1))]
    ours, final = trained(min_count=min_count), {}
    for number, label, weight in history:
        ours.learn_one(texts[number], label, weight, id=number)
        final[number] = label
    assert ours.n_learned == 60 + len(final)
    for number in rng.sample(list(final), len(final)):
        ours.unlearn_one(texts[number], final[number], id=number)
    assert_same(ours, trained(min_count=min_count))


@pytest.mark.parametrize("half_life", [2, 50])
def test_a_correction_at_once_is_exact_with_fading_too(half_life):
    ours, once = trained(half_life=half_life), trained(half_life=half_life)
    ours.learn_many([ODD, ODD], ["ham", "spam"], [3, 0.5], ids=[1, 1])
    once.learn_one(ODD, "spam", 0.5)
    assert_same(ours, once)


@pytest.mark.parametrize("half_life", [None, 1, 20])
@pytest.mark.parametrize("age", [1, 150, 250, 1500])
def test_a_late_correction_moves_the_report_as_faded_as_it_is(age, half_life):
    ours = trained(half_life=half_life)
    ours.learn_one("xyzzy", "ham", id="m1")
    ours.learn_many([NOTE] * age, ["ham"] * age)
    before = cells(ours)
    ours.learn_one("xyzzy", "spam", id="m1")
    after, faded = cells(ours), 0.5 ** (age / half_life) if half_life else 1
    assert after["xyzzy"][:3] == pytest.approx([0, 0, faded], rel=1e-9, abs=1e-300)
    assert (ours.n_learned, after["meeting"]) == (61 + age, before["meeting"])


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


@pytest.mark.parametrize("moved", [bytes, email.message_from_bytes])
def test_mail_with_no_id_is_known_by_what_is_read_in_it(moved):
    sent = mail(ODD, headers="Received: from a by b\nSubject: Offer\n")
    ours, once = trained(), trained()
    ours.learn_many([sent, sent], ["spam", "spam"])
    ours.learn_one(moved(b"Received: from b by c\nX-Keywords: NonJunk\nX-UID: 7\n" + sent), "ham")
    once.learn_one(sent, "ham")
    assert_same(ours, once)
    ours.learn_one(b"To: sam\n" + sent, "ham")
    assert ours.n_learned == 62
    ours.unlearn_one(b"To: sam\n" + sent, "ham")
    ours.unlearn_one(sent, "ham")
    assert_same(ours, trained())


def test_mails_that_differ_only_in_a_number_are_two_reports():
    ours = SpamFilter()
    ours.learn_many(
        [mail(f"Order {n}", headers=f"To: {m}\n") for n, m in ("11", "12", "21")], [0] * 3
    )
    ours.learn_one(mail("Order 1\r\n", headers="To: 1\r\n"), 0)
    assert ours.n_learned == 3


def test_each_copy_of_a_text_with_no_id_is_learned_and_unlearned(tmp_path):
    ours = trained([*stream(60), *[(ODD, "spam")] * 30])
    assert ours.class_counts == {"ham": 30, "spam": 60}
    ours = through_a_file(ours, tmp_path)
    for left in range(29, -1, -1):
        ours.unlearn_one(ODD, "spam")
        assert_same(ours, trained([*stream(60), *[(ODD, "spam")] * left]))


@pytest.mark.parametrize(
    "text", [ODD, f"{PITCH} xyzzy", prose(900)], ids=["counted", "not", "long"]
)
def test_what_a_forgotten_report_added_is_found_from_its_own_tokens(text):
    ours = trained()
    ours.learn_one(text, "spam", id="m1")
    ours.unlearn_one(text, "spam")
    assert_same(ours, trained())


def test_part_of_a_weight_can_be_unlearned():
    ours = trained()
    ours.learn_one(ODD, "spam", 2)
    ours.unlearn_one(ODD, "spam", 0.5)
    assert cells(ours)["gym"][2] == 1.5
    ours.unlearn_one(ODD, "spam", 1.5)
    assert ours.score_one(ODD) == pytest.approx(trained().score_one(ODD))


def test_the_digest_is_siphash_of_the_tokens_under_a_key_from_the_id():
    """Saved reports are found by it. The value is from `openssl mac SIPHASH`."""
    ours = SpamFilter()
    ours.learn_one("hi", "ham", id="m1")
    assert (
        ours._engine.state()["reports"]["keys"].tobytes().hex()
        == "26eff9cddc3a7f1c034fe8442fba46f7"
    )


def through_a_file(model, folder):
    save(model, folder / "model")
    return load(folder / "model")


@pytest.mark.parametrize("half_life", [None, 20])
@pytest.mark.parametrize(
    "copy", [through_a_file, lambda model, _: pickle.loads(pickle.dumps(model))]
)
def test_reports_survive_a_restart(tmp_path, copy, half_life):
    kept = trained(half_life=half_life)
    kept.learn_many([ODD, NOTE], ["ham", "ham"], ids=["m1", "m2"])
    kept.learn_many(*zip(*stream(40, seed=1), strict=True))
    restarted = copy(kept, tmp_path)
    for model in (kept, restarted):
        model.learn_many([ODD, NOTE], ["spam", "ham"], ids=["m1", "m2"])
    assert_same(restarted, kept)
    assert (restarted.n_learned, cells(restarted)["gym"][:2]) == (102, [0, 0])


def test_reports_survive_a_merge():
    ours, other = trained(), trained(stream(40, seed=1))
    ours.learn_one(ODD, "ham", id="m1")
    other.learn_many([ODD, ODD], ["ham", "ham"], ids=["m2", None])
    ours.learn_one(ODD, "ham")
    ours.merge(other)
    count, adjustment, *_ = cells(ours)["gym"]
    ours.learn_one(ODD, "spam", id="m2")
    assert (ours.n_learned, cells(ours)["gym"][::2]) == (104, [count - 1, 1])
    assert 0 < cells(ours)["gym"][1] < adjustment
    for id in ("m1", None, None):
        ours.unlearn_one(ODD, "ham", id=id)
    ours.unlearn_one(ODD, "spam", id="m2")
    plain = trained()
    plain.merge(trained(stream(40, seed=1)))
    assert cells(ours).keys() == cells(plain).keys()
    assert ours.score_one(ODD) == pytest.approx(plain.score_one(ODD), abs=0.01)


def test_reports_inside_a_batch_and_a_tuner():
    tuned = AutoTune(SpamFilter(), alphas=[0.05], min_counts=[0])
    texts, labels = [PITCH, NOTE, NOTE, PITCH], ["ham", "ham", "ham", "spam"]
    probabilities = tuned.score_then_learn(texts, labels, ids=np.array([1, 2, 2, 1]))
    tuned.learn_one(NOTE, "ham", id=2)
    assert probabilities.shape == (4, 2)
    assert (tuned.n_learned, tuned.class_counts) == (2, {"ham": 1, "spam": 1})
    assert (cells(tuned.model)["prize"][::2], cells(tuned.model)["draft"][::2]) == ([0, 1], [1, 0])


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


@pytest.mark.parametrize("most", [1, 7, 60])
def test_reports_come_and_go_in_order_of_arrival(monkeypatch, most):
    monkeypatch.setattr(reports, "MOST_REPORTS", most)
    rng, ours, expected = random.Random(most), trained(), {}
    for step in range(3000):
        id, label, before = rng.randrange(2 * most), rng.choice(["spam", "ham"]), ours.n_learned
        if rng.random() < 0.2:
            assert ours.forget_one(ODD, id=id) == bool(expected.pop(id, None))
        else:
            ours.learn_one(ODD, label, id=id)
            assert ours.n_learned - before == (id not in expected)
            expected[id] = label
        if len(expected) > most:
            del expected[next(iter(expected))]
        if step % 500 == 0:
            ours = copy.deepcopy(ours)


@pytest.mark.parametrize("label", ["spam", "ham"])
@pytest.mark.parametrize(("message", "id"), [(ODD, "m1"), (b"Subject: gym\n\nhalf price", None)])
def test_forgetting_takes_back_a_report_whichever_label_it_had(message, id, label):
    ours = trained()
    ours.learn_one(message, label, 2, id=id)
    assert not ours.forget_one(message, id="another")
    assert [ours.forget_one(message, id=id) for _ in range(2)] == [True, False]
    assert_same(ours, trained())
