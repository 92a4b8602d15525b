"""`evaluate --test` and `--folds`, beside scikit-learn."""

import pytest
from sklearn import metrics
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from streamnb.consumers.files import sources
from tests.files.samples import shop, texts, write_shop, write_texts

X, Y = map(list, zip(*texts(), strict=True))


def reference():
    return make_pipeline(CountVectorizer(), MultinomialNB())


def assert_scores(found, truth, chances):
    classes = sorted(set(truth))
    predicted = [classes[column] for column in chances.argmax(axis=1)]
    matrix = [[found["confusion"][a][b] for b in classes] for a in classes]
    assert matrix == metrics.confusion_matrix(truth, predicted).tolist()
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, chances), rel=1e-9)


def test_a_test_file_is_scored_and_never_learned(cli, tmp_path):
    held = texts(100, seed=1)
    write_texts(tmp_path / "held.csv", [*held, ("no label", "")])
    found = cli("evaluate texts.csv --test held.csv --json").json
    chances = reference().fit(X, Y).predict_proba([x for x, _ in held])
    assert_scores(found, [y for _, y in held], chances)
    assert (found["learned"], found["events"], found["skipped"]) == (300, 100, 1)
    assert "100, after learning 300" in cli("evaluate texts.csv --test held.csv").out


def test_a_test_file_is_read_with_the_learned_types(cli, tmp_path):
    write_shop(tmp_path / "held.csv", [row for row in shop() if row[0]["area"] != "01234"])
    assert cli("evaluate shop.csv --test held.csv").err.count("categories: area") == 2


def test_a_class_that_only_the_test_file_has_is_a_mistake(cli, tmp_path):
    write_texts(tmp_path / "held.csv", [("invoice refund", "BILLING"), ("parcel", "other")])
    assert cli("evaluate texts.csv --test held.csv --json").json["accuracy"] == 0.5


@pytest.mark.parametrize("folds", [2, 7])
def test_folds_are_those_of_scikit_learn(cli, monkeypatch, folds):
    monkeypatch.setattr(sources, "BLOCK_CHARS", 1000)
    monkeypatch.setattr(sources, "SAMPLE_ROWS", 20)
    found = cli(f"evaluate texts.csv --folds {folds} --json").json
    assert found["fold_accuracies"] == pytest.approx(cross_val_score(reference(), X, Y, cv=folds))
    assert_scores(found, Y, cross_val_predict(reference(), X, Y, cv=folds, method="predict_proba"))


def test_sorted_rows_mislead_only_a_model_that_depends_on_their_order(cli, tmp_path):
    write_texts(tmp_path / "sorted.csv", sorted(texts(), key=lambda row: row[1]))
    assert "--shuffle" not in cli("evaluate sorted.csv --folds 3").err
    assert "--shuffle" in cli("evaluate sorted.csv --folds 3 --half-life 50").err


@pytest.mark.parametrize("options", ["--folds 301", "--folds 2 --delay 1", "--folds 2 --test x"])
def test_what_cannot_work_is_refused(cli, options):
    outcome = cli(f"evaluate texts.csv {options}")
    assert (outcome.status, "folds" in outcome.err) == (1, True)
