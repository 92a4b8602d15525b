"""Labels, scores, verdicts and settings."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from river import checks, compose, feature_extraction

from streamnb import SpamFilter, create, load, save
from streamnb.spam import read_label
from tests.spam.samples import NOTE, PITCH, mail, stream, tokens, trained


@pytest.mark.parametrize(
    "label", ["spam", "Spam", " SPAM\n", "1", "true", "True", 1, 1.0, np.True_]
)
def test_spellings_of_spam(label):
    assert read_label(label) == "spam"


@pytest.mark.parametrize("label", ["ham", "HAM", "0", "false", False, 0, np.int8(0)])
def test_spellings_of_ham(label):
    assert read_label(label) == "ham"


@pytest.mark.parametrize("label", ["junk", "", 2, -1, 0.5, None, math.nan, pd.NA, ["spam"], b"x"])
def test_any_other_label_refuses_the_whole_batch(label):
    spam_filter = SpamFilter()
    with pytest.raises(ValueError, match="must be spam"):
        spam_filter.learn_many([PITCH, NOTE], ["spam", label])
    assert (spam_filter.n_learned, spam_filter.classes_) == (0, [])


@pytest.mark.parametrize("message", [None, 7, [PITCH], {"win": 1, "cash": "often"}])
def test_what_is_no_message_refuses_the_whole_batch(message):
    spam_filter = SpamFilter()
    with pytest.raises(TypeError):
        spam_filter.score_then_learn([PITCH, message], ["spam", "ham"], ids=[1, 2])
    spam_filter.learn_one(PITCH, "spam", id=1)
    assert spam_filter.n_learned == 1


def test_ids_must_match_the_messages():
    with pytest.raises(ValueError, match="2 messages but 1 ids"):
        SpamFilter().learn_many([PITCH, NOTE], ["spam", "ham"], ids=["m1"])


def test_before_any_learning():
    spam_filter = create("spam")
    assert (spam_filter.predict_proba_one(PITCH), spam_filter.predict_one(PITCH)) == ({}, None)
    assert (spam_filter.score_one(PITCH), spam_filter.verdict_one(PITCH)) == (0, "unsure")
    assert spam_filter.explain_one(PITCH) is None
    assert spam_filter.score_many_verdicts([PITCH])[1] == ["unsure"]


@pytest.mark.parametrize("message", [PITCH, NOTE, ""])
def test_one_spam_decides_nothing(message):
    spam_filter = trained([(PITCH, "spam")])
    assert spam_filter.verdict_one(message) == "unsure"
    assert spam_filter.predict_proba_one(message) == {"ham": 0.5, "spam": 0.5}


def test_the_classes_keep_their_order_until_all_is_unlearned():
    spam_filter = SpamFilter()
    assert spam_filter.score_then_learn([PITCH] * 2, ["spam"] * 2).tolist() == [[0, 0], [0.5, 0.5]]
    spam_filter.learn_one(NOTE, "ham")
    for message, label in [(NOTE, "ham"), (PITCH, "spam"), (PITCH, "spam")]:
        assert spam_filter.classes_ == ["ham", "spam"]
        spam_filter.unlearn_one(message, label)
    assert (spam_filter.classes_, spam_filter.n_features) == ([], 0)


def test_no_verdict_until_ten_of_each_class():
    spam_filter = trained([(NOTE, "ham")] * 100 + [(PITCH, "spam")] * 9)
    assert spam_filter.score_many_verdicts([PITCH, NOTE])[1] == ["unsure", "unsure"]
    spam_filter.learn_one(PITCH, "spam")
    assert spam_filter.score_many_verdicts([PITCH, NOTE, "xyzzy"])[1] == ["spam", "ham", "unsure"]


@pytest.mark.parametrize(
    ("n_ham", "n_spam", "verdict"),
    [
        (10, 10, "spam"),
        (10, 40, "spam"),
        (10, 41, "unsure"),
        (199, 9999, "unsure"),
        (1000, 9999, "spam"),
    ],
)
def test_nothing_is_spam_on_too_little_ham(n_ham, n_spam, verdict):
    spam_filter = SpamFilter()
    spam_filter.learn_many([NOTE] * n_ham + [PITCH] * n_spam, [0] * n_ham + [1] * n_spam)
    assert spam_filter.predict_proba_one(PITCH)["spam"] > 0.9999
    assert spam_filter.score_many_verdicts([PITCH, NOTE])[1] == [verdict, "ham"]


@pytest.mark.parametrize(
    ("n_ham", "n_spam", "caution"), [(30, 20, 1), (100, 300, 3**1.8), (1000, 3000, 1)]
)
def test_with_less_ham_than_spam_it_takes_more_to_be_called_spam(n_ham, n_spam, caution):
    spam_filter = trained([(NOTE, "ham")] * n_ham + [(PITCH, "spam")] * n_spam)
    odds = math.exp(spam_filter.score_one("your free bonus"))
    for factor, verdict in [(0.99, "spam"), (1.01, "unsure")]:
        spam_filter.spam_threshold = 1 / (1 + caution / odds / factor)
        assert spam_filter.verdict_one("your free bonus") == verdict


def test_thresholds_change_at_run_time_and_are_saved(tmp_path):
    spam_filter = trained()
    assert [spam_filter.verdict_one(text) for text in (PITCH, NOTE)] == ["spam", "ham"]
    spam_filter.mutate({"spam_threshold": 1, "ham_threshold": 0})
    save(spam_filter, tmp_path / "model")
    assert load(tmp_path / "model").score_many_verdicts([PITCH, NOTE])[1] == ["unsure", "unsure"]


@pytest.mark.parametrize(
    "bad", [{"spam_threshold": 0.4}, {"ham_threshold": 0.6}, {"spam_threshold": "1"}]
)
def test_a_bad_threshold_changes_nothing(bad):
    spam_filter = SpamFilter()
    with pytest.raises(ValueError, match="threshold must be a number from"):
        spam_filter.mutate({"alpha": 3, **bad})
    assert spam_filter._get_params() == SpamFilter()._get_params()


def test_scores_rank_what_probabilities_cannot():
    spam_filter = trained([(PITCH, "spam"), (NOTE, "ham")], alpha=0)
    assert spam_filter.score_many([PITCH, PITCH[:60]])[:, 1].tolist() == [1, 1]
    assert math.inf > spam_filter.score_one(PITCH) > spam_filter.score_one(PITCH[:60])


def test_score_probability_and_explanation_agree():
    spam_filter, message = trained(stream(600, noise=0.45)), mail("the cash report")
    score = spam_filter.score_one(message)
    assert spam_filter.predict_proba_one(message)["spam"] == pytest.approx(
        1 / (1 + math.exp(-score))
    )
    explanation = spam_filter.explain_one(message, True)
    assert explanation.score == pytest.approx(score)
    assert explanation.prior == pytest.approx(spam_filter.score_one(""))
    assert explanation.features["cash"] > 0 > explanation.features["report"]


def test_a_fixed_prior_shifts_the_log_odds():
    spam_filter = trained()
    score = spam_filter.score_one(NOTE)
    spam_filter.prior = {"Spam": 0.9, 0: 0.1}
    assert spam_filter.score_one(NOTE) == pytest.approx(score + math.log(9))


def test_top_features_do_not_disturb_the_next_score():
    spam_filter = trained()
    score = spam_filter.score_one(PITCH)
    assert {token for token, _ in spam_filter.top_features(1, 3)} <= tokens(PITCH)
    assert spam_filter.score_one(PITCH) == score


def test_a_batch_equals_the_loop():
    pairs, looped, expected = stream(400, noise=0.4), SpamFilter(), []
    for text, label in pairs:
        expected.append((looped.predict_proba_one(text).get("spam", 0), looped.verdict_one(text)))
        looped.learn_one(text, label)
    texts, labels = map(pd.Series, zip(*pairs, strict=True))
    probabilities, verdicts = SpamFilter().score_then_learn_verdicts(texts, labels)
    assert list(zip(probabilities[:, 1].tolist(), verdicts, strict=True)) == expected
    assert set(verdicts) == {"spam", "ham", "unsure"}


def test_threads_that_report_the_same_messages_count_each_once():
    pairs, shared = [(mail(text), label) for text, label in stream(150)], SpamFilter()

    def report(_):
        for number, (message, label) in enumerate(pairs):
            shared.verdict_one(message)
            shared.learn_one(message, label, id=number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(report, range(4)))
    assert (shared.n_learned, shared.score_one(PITCH)) == (150, trained(pairs).score_one(PITCH))


def test_ready_made_tokens_in_a_river_pipeline():
    pipeline = compose.Pipeline(feature_extraction.BagOfWords(ngram_range=(1, 2)), SpamFilter())
    for text, label in stream(40):
        pipeline.learn_one(text, label)
    assert [pipeline.predict_one(text) for text in (PITCH, NOTE)] == ["spam", "ham"]
    assert pipeline[-1].score_one({"cash": 9, "draft": 0}) == pipeline[-1].score_one({"cash": 1})


def test_a_record_of_texts_is_read_as_one_text():
    spam_filter = trained()
    expected = spam_filter.predict_proba_one(f"{PITCH} Hello")
    assert (
        spam_filter.predict_proba_one({"subject": "Hello", "body": PITCH, "cc": None}) == expected
    )
    frame = pd.DataFrame({"body": [PITCH, NOTE], "subject": ["Hello", None]})
    assert spam_filter.predict_proba_many(frame).loc[0].to_dict() == expected
    assert spam_filter.predict_many(frame).tolist() == ["spam", "ham"]


def test_a_few_examples_say_nothing_about_unknown_words():
    spam_filter = trained([("win cash", "spam"), ("team lunch at noon", "ham")])
    assert [spam_filter.score_one(text) for text in ("xyzzy", "some other words")] == [0, 0]


def test_a_filter_that_knows_one_class_can_be_saved(tmp_path):
    save(trained([(PITCH, "spam")]), tmp_path / "model")
    spam_filter = load(tmp_path / "model")
    spam_filter.learn_one(NOTE, "ham")
    assert spam_filter.score_one(PITCH) == trained([(PITCH, "spam"), (NOTE, "ham")]).score_one(
        PITCH
    )


def test_river_checks():
    checks.check_estimator(SpamFilter())
