import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, log_loss

from streamnb import MultinomialNB, SpamFilter, Tokenizer
from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message, Reason, Refusal, is_labelled
from streamnb.consumers.records.predictions import encode_lines, encode_one
from streamnb.consumers.serving.metrics import WINDOW
from tests.corpora import corpus_rows
from tests.serving.helpers import processor, reasons, records

TAUGHT = [Message("win cash", "spam"), Message("team lunch", "ham")]


@pytest.mark.parametrize(
    ("corpus", "kind", "library"),
    [("sms", "multinomial", MultinomialNB), ("spamassassin", "spam", SpamFilter)],
)
@pytest.mark.slow
def test_a_corpus_gives_the_probabilities_of_the_library_in_a_plain_loop(corpus, kind, library):
    rows, model, expected = corpus_rows(corpus), library(), []
    for row in rows:
        x = row["text"] if "text" in row else row["email"].encode("latin-1")
        expected.append(pytest.approx(model.predict_proba_one(x), abs=1e-12))
        model.learn_one(x, row["label"], **({"id": row["id"]} if kind == "spam" else {}))
    results = processor(kind).predict_then_learn([Message(**row) for row in rows])
    assert [record["probabilities"] for record in records(results)] == expected


def test_mail_with_no_id_is_one_report():
    ours = processor("spam")
    reports = [Message(email="Subject: Hi\n\nwin", label=y) for y in ("spam", "spam", "ham")]
    ours.learn(reports)
    assert ours.served.model.class_counts == {"ham": 1, "spam": 0}


def test_a_prediction_record():
    batch = [*TAUGHT, Refusal(Reason.NOT_JSON, ""), Message("cash", "spam", id="m1")]
    sources = {"topic": "mail.labels", "partition": 0, "offset": list(range(4))}
    first, second, last = records(processor().predict_then_learn(batch), sources)
    assert (first["prediction"], first["probabilities"]) == (None, {})
    assert second["probabilities"] == {"spam": 1.0}
    assert last == {
        "id": "m1",
        "prediction": "spam",
        "probabilities": pytest.approx({"spam": 2 / 3, "ham": 1 / 3}),
        "source": {"topic": "mail.labels", "partition": 0, "offset": 3},
        "model": {"learned": 2, "alpha": 1.0, "min_count": 0},
    }


def test_reasons_come_from_the_model_as_it_was_before_the_message():
    batch = [*TAUGHT, Message("cash cash lunch novel", "ham")]
    *early, last = records(processor(explain=1).predict_then_learn(batch))
    assert [record["reasons"] for record in early] == [[], []]
    assert last["reasons"] == [{"feature": "cash", "weight": pytest.approx(2 * math.log(2))}]


labels = st.sampled_from(["a", "b", "c", 1, "1", 1.0, True, 0, "true", None, "", ["a"], 2**70])
messages = st.one_of(
    st.builds(Message, st.text("ab ", max_size=6) | st.none(), labels),
    st.builds(Message, st.just("b"), labels, weight=st.sampled_from([0.0, 2.0, -1.0])),
    st.builds(Message, label=labels, features=st.sampled_from([{"a": 1}, {"a": 1, "b": "x"}])),
    st.just(Refusal(Reason.NOT_JSON, "")),
)


class Overriding(SpamFilter):
    def learn_one(self, x, y, w=1.0):
        super().learn_one(x, y, w)


models = st.sampled_from(
    ["multinomial", "spam", "mixed", Overriding, lambda: Tokenizer() | MultinomialNB()]
)


@given(st.lists(messages, max_size=25), models, st.sampled_from([0, 2]))
def test_batches_single_messages_and_the_follower_all_agree(batch, kind, explain):
    whole, single = processor(kind, explain=explain), processor(kind, explain=explain)
    follower = processor(kind)
    results = whole.predict_then_learn(batch)
    each = [single.predict_then_learn([message]) for message in batch]
    assert records(results) == [record for one in each for record in records(one)]
    assert results.refusals == [
        (i, one.refusals[0][1]) for i, one in enumerate(each) if one.refusals
    ]
    assert sorted(results.accepted + [i for i, _ in results.refusals]) == list(range(len(batch)))
    assert follower.learn(batch).refusals == results.refusals
    assert pickle.dumps(follower.served.model) == pickle.dumps(whole.served.model)
    assert whole.served.metrics.state() == single.served.metrics.state()


@given(st.lists(messages, max_size=25), models)
def test_with_optional_labels_a_message_without_one_is_only_predicted(batch, kind):
    whole, single, follower = processor(kind), processor(kind), processor(kind)
    results = whole.predict_then_learn(batch, labels_optional=True)
    each = [(single.predict_then_learn if is_labelled(m) else single.predict)([m]) for m in batch]
    assert records(results) == [record for one in each for record in records(one)]
    assert results.refusals == [(i, r) for i, one in enumerate(each) for _, r in one.refusals]
    assert whole.served.metrics.state() == single.served.metrics.state()
    learned = follower.learn(batch, labels_optional=True)
    assert learned.accepted == [i for i in results.accepted if is_labelled(batch[i])]
    assert pickle.dumps(follower.served.model) == pickle.dumps(whole.served.model)


def test_a_shared_topic_takes_one_pass_and_only_its_labels_are_replayed(monkeypatch):
    serving, batch = processor(), [TAUGHT[0], Message("a"), TAUGHT[1], Message("a", "")] * 20
    serving.learn(TAUGHT)
    passes, run_rows = [], MultinomialNB._run_rows
    monkeypatch.setattr(
        MultinomialNB, "_run_rows", lambda *a, **k: passes.append(1) or run_rows(*a, **k)
    )
    serving.predict_then_learn(batch, labels_optional=True)
    assert (len(passes), serving.served.metrics.scored) == (1, 40)
    results = serving.predict(batch, replayed=True, labels_optional=True)
    assert [record.get("replayed") for record in records(results)] == [True, None] * 40
    assert results.n_replayed == 40


@pytest.mark.parametrize("first", [1, "1", 1.0])
def test_labels_with_one_json_name_are_one_class_of_the_type_that_came_first(first):
    results = processor().predict_then_learn([Message("a", y) for y in [first, 1, "1", 1.0]])
    assert [(type(label), label) for label in results.classes] == [(type(first), first)]
    assert records(results)[-1]["probabilities"] == {"1": 1.0}


@pytest.mark.parametrize("label", ['say "hi"', "back\\slash", "two\nlines", "免费", "class1"])
def test_any_text_can_name_a_class(label):
    serving = processor()
    serving.learn([Message("a", label), Message("b", "other")])
    (record,) = records(serving.predict([Message("a")]))
    assert (record["prediction"], list(record["probabilities"])) == (label, [label, "other"])


def test_true_is_not_silently_taken_for_one():
    results = processor().predict_then_learn([Message("a", y) for y in [True, "true", 1, False]])
    assert reasons(results) == [(2, "bad_label")]
    assert records(results)[-1]["prediction"] is True


def test_a_model_whose_classes_json_cannot_tell_apart_is_refused():
    model = MultinomialNB()
    model.learn_many(["a", "b"], [1, "1"])
    with pytest.raises(UserError, match="2 classes that JSON would all name '1'"):
        processor(lambda: model)


def test_the_spam_filter_takes_labels_as_people_write_them():
    spellings = ["Spam", 1, True, "ham", 0, "false", "maybe"]
    results = processor("spam").predict_then_learn([Message("a", y) for y in spellings])
    assert results.labels == ["spam"] * 3 + ["ham"] * 3
    assert reasons(results) == [(6, "unknown_label")]
    assert {record["verdict"] for record in records(results)} == {"unsure"}


def test_labels_past_the_limit_are_refused_and_a_refused_message_takes_no_place():
    batch = [Message("a", "refused", weight=-1)]
    batch += [Message("a", label) for label in [*range(1001), 0]]
    results = processor().predict_then_learn(batch)
    assert reasons(results) == [(0, "refused_by_model"), (1001, "too_many_labels")]
    assert results.known_classes == [*range(1001)]


def test_classes_fixes_the_labels_whatever_their_type():
    batch = [Message("a", label) for label in [1, "b", "c", None]]
    results = processor(classes=["1", "b"]).learn(batch)
    assert reasons(results) == [(2, "unknown_label"), (3, "no_label")]


@pytest.mark.parametrize(
    ("kind", "message", "reason"),
    [
        ("spam", Message(features={"a": 1}), "no_text"),
        ("multinomial", Message(), "no_text"),
        ("gaussian", Message("a"), "no_features"),
        ("gaussian", Message(features={"a": "secret"}), "refused_by_model"),
    ],
)
def test_a_message_without_what_the_model_reads_is_refused(kind, message, reason):
    results = processor(kind).predict([message])
    assert reasons(results) == [(0, reason)]
    assert "secret" not in results.refusals[0][1].detail


def test_predicting_teaches_nothing_and_replayed_labels_are_flagged():
    serving = processor()
    serving.predict_then_learn(TAUGHT)
    before = serving.served.metrics.state()
    assert serving.predict([*TAUGHT, Message("a", ["not a label"])]).ignored_labels == 3
    replayed = serving.predict([*TAUGHT, Message("a")], replayed=True)
    assert [record["replayed"] for record in records(replayed)] == [True, True]
    assert reasons(replayed) == [(2, "no_label")]
    assert (serving.served.model.n_learned, serving.served.metrics.state()) == (2, before)


def test_a_repeated_spam_report_counts_once():
    serving = processor("spam")
    batch = [Message("a", "ham"), *[Message("win", "spam", id=1)] * 3, *TAUGHT]
    assert serving.predict_then_learn(batch).learned == [0, 1, 2, 2, 2, 3]
    assert serving.learn(batch[1:4]).refusals == []
    assert serving.served.model.n_learned == 4


def test_running_metrics_equal_scikit_learn_over_the_window():
    serving = processor()
    results = serving.predict_then_learn([Message(**row) for row in corpus_rows("sms")])
    truth, metrics = results.labels[-WINDOW:], serving.served.metrics
    spam = results.probabilities[-WINDOW:, results.classes.index("spam")]
    assert metrics.accuracy == accuracy_score(truth, results.predictions[-WINDOW:])
    assert metrics.log_loss == pytest.approx(log_loss(truth, spam), rel=1e-3)
    assert metrics.scored == len(results.labels) - 1


@pytest.mark.parametrize("kind", ["spam", "multinomial"])
@pytest.mark.parametrize("n_learned", [0, 1, 3])
@pytest.mark.parametrize("explain", [0, 2])
def test_a_message_alone_is_answered_as_in_a_batch(kind, n_learned, explain):
    ours = processor(kind, explain=explain)
    ours.learn([Message("win", True), Message("hi", False), Message("cash", True)][:n_learned])
    batch = [Message("win", id="x" * 2000), Message("new", "spam", 1.5), Message("", id="\ud800")]
    together = ours.predict(batch)
    alone = [ours.predict([message]) for message in batch]
    assert b"".join(map(encode_one, alone)) == b"".join(encode_lines(together))
    assert sum(each.ignored_labels for each in alone) == together.ignored_labels == 1
