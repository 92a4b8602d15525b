import itertools
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from streamnb import AutoTune, MultinomialNB, Tokenizer, model_file
from tests.corpora import NAMES, corpus_texts
from tests.library.streams import KINDS, assert_alike, build, stream, taught


def hits(model, xs, ys):
    best = model.score_then_learn(xs, ys).argmax(axis=1)
    return np.array(model.classes_)[best] == np.array(ys)


@pytest.mark.parametrize("kind", KINDS)
def test_each_cells_loss_is_that_of_a_model_with_its_settings(kind):
    seen = [({}, y) for y in "abc"]
    xs, ys = zip(*stream(kind, 120, 1), strict=True)
    tuned = AutoTune(taught(kind, seen), alphas=[0.1, 2], min_counts=[0, 4], half_life=None)
    tuned.score_then_learn(xs, ys)
    truth = np.array(ys)[:, None] == np.array(tuned.classes_)
    assert len(tuned.losses) == 4
    for (alpha, min_count), loss in tuned.losses.items():
        scores = taught(kind, seen, alpha=alpha, min_count=min_count).score_then_learn(xs, ys)
        brier = ((scores - truth) ** 2).sum(axis=1).mean()
        errors = (scores.argmax(axis=1) != truth.argmax(axis=1)).mean()
        assert loss == pytest.approx((errors + brier / 2) / 2)
    chosen = {"alpha": tuned.alpha, "min_count": tuned.min_count}
    assert_alike(tuned, taught(kind, [*seen, *zip(xs, ys, strict=True)], **chosen), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_it_survives_saving_and_takes_frames(kind):
    events = stream(kind, 200, 2)
    tuned, looped = AutoTune(build(kind)), AutoTune(build(kind))
    tuned.learn_many(pd.DataFrame([x for x, _ in events[:100]]), [y for _, y in events[:100]])
    for x, y in events[:100]:
        looped.learn_one(x, y)
    assert tuned.losses == pytest.approx(looped.losses)
    twins = [model_file.decode(model_file.encode(model_file.capture(tuned)))[0]]
    twins += [pickle.loads(pickle.dumps(tuned)), tuned.clone(include_attributes=True)]
    later = list(zip(*events[100:], strict=True))
    expected = tuned.score_then_learn(*later)
    for twin in twins:
        assert np.array_equal(twin.score_then_learn(*later), expected)
        assert twin.losses == tuned.losses


@pytest.mark.parametrize("corpus", NAMES)
@pytest.mark.slow
def test_it_is_within_half_a_point_of_the_best_cell_in_hindsight(corpus):
    texts, labels = corpus_texts(corpus)
    tuned = AutoTune()
    best = max(
        hits(MultinomialNB(alpha, min_count=min_count), texts, labels).mean()
        for alpha, min_count in itertools.product(tuned.alphas, tuned.min_counts)
    )
    assert hits(tuned, texts, labels).mean() >= best - 0.005


def test_it_does_not_flap():
    tuned, choices = AutoTune(), []
    for text, label in zip(*corpus_texts("sms"), strict=True):
        tuned.learn_one(text, label)
        choices.append((tuned.alpha, tuned.min_count))
    assert sum(a != b for a, b in itertools.pairwise(choices[500:])) <= 10


def test_a_number_pins_a_setting_and_a_grid_frees_it():
    pipeline = Tokenizer() | AutoTune()
    tuned = pipeline["AutoTune"]
    pipeline.mutate({"AutoTune": {"alpha": 7}})
    for _ in range(30):
        pipeline.learn_one("win cash", "spam")
        pipeline.learn_one("team lunch", "ham")
    assert (tuned.alpha, tuned.alphas) == (7, (7,))
    with pytest.raises(ValueError, match="alphas"):
        tuned.mutate({"prior": "uniform", "alphas": [1, -1]})
    assert (tuned.prior, tuned.alphas) == ("learned", (7,))
    tuned.alphas = [0.1, 7]
    for _ in range(5):
        pipeline.learn_one("win cash", "spam")
    assert tuned.alpha == tuned.model.alpha == 0.1


def test_the_model_alone_is_not_tuned():
    tuned = AutoTune()
    tuned.score_then_learn(["a", "b"] * 5, ["x", "y"] * 5)
    losses = tuned.losses
    tuned.model.learn_one("a", "y")
    assert tuned.losses == losses


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli", "categorical", "gaussian", "kernel"])
def test_only_a_fading_model_recovers_when_classes_swap(kind):
    rng = random.Random(3)
    sides = [rng.random() < 0.5 for _ in range(5000)]
    xs = [{"left": 1 + side, "right": 2 - side, "flag": int(side)} for side in sides]
    ys = [side != (i >= 4000) for i, side in enumerate(sides)]
    assert hits(build(kind, half_life=100), xs, ys)[-500:].mean() > 0.95
    assert hits(build(kind), xs, ys)[-500:].mean() < 0.5
