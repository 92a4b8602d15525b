"""A threshold for a class decides the prediction, wherever one is shown."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import MultinomialNB

from streamnb.consumers.errors import BadSetting
from streamnb.consumers.records.message import Message
from streamnb.consumers.records.predictions import encode_one
from streamnb.consumers.records.thresholds import choose
from streamnb.consumers.serving.recipe import Recipe
from streamnb.consumers.serving.settings import by_class, check_settings
from streamnb.consumers.serving.spec import ModelSpec
from tests.serving.helpers import processor, records, restarted


def payments(count=600):
    """Counts, their labels of which a tenth are fraud, and both as messages."""
    rng = np.random.default_rng(0)
    is_fraud = rng.random(count) < 0.1
    counts = rng.poisson(np.where(is_fraud[:, None], [3, 2, 1], [2, 2, 2])) + 1
    labels = np.where(is_fraud, "fraud", "ok")
    rows = zip(counts.tolist(), labels.tolist(), strict=True)
    messages = [Message(features=dict(zip("abc", x, strict=True)), label=y) for x, y in rows]
    return counts, labels, messages


@pytest.mark.parametrize("label, least", [("fraud", 0.15), ("ok", 0.9), ("fraud", 0.05)])
def test_two_classes_are_predicted_as_by_scikit_learn(label, least):
    counts, labels, messages = payments()
    serving = processor(explain=2)
    serving.learn(messages)
    likeliest = serving.predict(messages).predictions
    serving.served.settings.apply({f"threshold.{label}": str(least)})
    reference = FixedThresholdClassifier(MultinomialNB(), threshold=least, pos_label=label)
    expected = reference.fit(counts, labels).predict(counts).tolist()
    results = serving.predict(messages)
    assert [record["prediction"] for record in records(results)] == expected != likeliest
    assert [each.label for each in results.explanations] == expected
    plain = type(serving)(serving.served)
    alone = [json.loads(encode_one(plain.predict([each])))["prediction"] for each in messages]
    assert alone == expected


@pytest.mark.parametrize(
    "thresholds, known, expected",
    [
        ({"c": 0.125}, 3, "c"),
        ({"c": 0.126}, 3, "a"),
        ({"a": 0.7}, 3, "b"),
        ({"b": 0.2, "c": 0.05}, 3, "c"),
        ({"b": 0.05, "c": 0.05}, 3, "b"),
        ({"a": 0.9, "b": 0.3, "c": 0.9}, 3, "b"),
        ({"a": 0.9}, 1, "a"),
        ({"other": 0.01}, 3, "a"),
    ],
)
def test_which_class_wins(thresholds, known, expected):
    (column,) = choose(np.array([[0.625, 0.25, 0.125]]), "abc", [known], thresholds)
    assert "abc"[column] == expected


def test_accuracy_and_reasons_follow_the_threshold_while_learning():
    _, labels, messages = payments()
    serving = processor(settings={"threshold.fraud": 0.15}, explain=1)
    results = serving.predict_then_learn(messages)
    found = records(results)[1:]
    expected = ["fraud" if r["probabilities"].get("fraud", 0) >= 0.15 else "ok" for r in found]
    assert [record["prediction"] for record in found] == expected
    assert serving.served.metrics.accuracy == metrics.accuracy_score(labels[1:], expected)
    assert [each.label for each in results.explanations[100:]] == expected[99:]


def test_a_class_is_named_as_in_json():
    serving = processor(settings={"threshold.true": 0.1})
    serving.learn([Message("a", False), Message("b", True)])
    assert serving.predict([Message("a")]).predictions == [True]


def test_a_class_is_found_in_any_letter_case():
    serving = processor(settings={"threshold.FRAUD": 0.1})
    results = serving.predict_then_learn([Message("a", "ok"), Message("b", "Fraud")] * 2)
    assert results.predictions == [None, "ok", "Fraud", "Fraud"]
    assert not serving.served.settings.warnings


def test_thresholds_are_reset_turned_off_stored_and_rebuilt():
    served = processor(settings={"threshold.a": 0.2, "threshold.ham": 0.3}).served
    settings = served.settings
    settings.apply({"threshold.a": b"off", "threshold.b": b"0.4", "threshold.ham": b"2"})
    assert settings.thresholds == {"b": 0.4, "ham": 0.3} and "threshold.ham" in settings.problems
    assert restarted(served).settings.thresholds == settings.thresholds
    resets = by_class({"threshold": None}, settings.names)
    assert resets == dict.fromkeys(["threshold.a", "threshold.b", "threshold.ham"])
    settings.apply(resets)
    recipe = Recipe.of(served)
    assert recipe.build(ModelSpec()).settings.thresholds == {"a": 0.2, "ham": 0.3}
    assert recipe.build(ModelSpec("spam")).settings.thresholds == {"ham": 0.3}
    assert recipe.without(["threshold"]).build(ModelSpec()).settings.thresholds == {}


def test_a_threshold_leaves_verdicts_alone():
    serving = processor("spam")
    serving.learn([Message(f"{y} w{i}", y) for i in range(20) for y in ("spam", "ham")])
    before = serving.predict([Message("ham")])
    serving.served.settings.apply({"threshold.spam": "1e-200"})
    after = serving.predict([Message("ham")])
    assert (before.predictions, after.predictions) == (["ham"], ["spam"])
    assert before.verdicts == after.verdicts


@pytest.mark.parametrize(
    "name, value, cause",
    [
        *[("threshold.spam", bad, "above 0 and at most 1") for bad in (0, 20, "nan", "auto", "")],
        ("threshold.", 0.5, "needs a class"),
        ("threshold.junk", 0.5, "classes are ham and spam"),
        ("threshold", 0.5, "threshold.CLASS"),
    ],
)
def test_a_bad_threshold_is_refused(name, value, cause):
    with pytest.raises(BadSetting, match=cause):
        check_settings(processor("spam").served.model, {name: value})


@pytest.mark.parametrize("delay", [0, 1])
def test_evaluate_counts_the_threshold_and_ranks_without_it(cli, delay):
    counts, labels, messages = payments(200)
    with Path("pay.csv").open("w") as file:
        csv.writer(file).writerows([[*"abc", "label"], *np.column_stack([counts, labels])])
    serving, chances = processor(), []
    for row, message in enumerate(messages):
        chances.append(records(serving.predict([message]))[0]["probabilities"].get("fraud", 0))
        serving.learn(messages[row - delay : row - delay + 1] if row >= delay else [])
    chances, truth = np.array(chances[1 + delay :]), labels[1 + delay :] == "fraud"
    line = f"evaluate pay.csv --model multinomial --json --delay {delay} --threshold fraud=0.15"
    found = cli(line).json["classes"]["fraud"]
    assert found["precision"] == metrics.precision_score(truth, chances >= 0.15)
    assert found["recall"] == metrics.recall_score(truth, chances >= 0.15)
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, chances), abs=1e-3)


def test_a_model_file_keeps_its_threshold(cli):
    Path("few.csv").write_text("text,label\nbuy now,ok\nrefund me,fraud\n")
    assert not cli("train few.csv -o m --model multinomial --threshold fraud=0.1").status

    def predicted(more=""):
        return [record["prediction"] for record in cli(f"predict m few.csv {more}").records]

    assert predicted() == ["fraud", "fraud"]
    assert predicted("--threshold fraud=off") == ["ok", "fraud"]
    assert "no class 'frod'" in cli("predict m few.csv --threshold frod=0.1").err
    assert "CLASS=P" in cli("predict m few.csv --threshold 0.1").err
