"""What must hold for every model, whatever its likelihood."""

import collections
import copy
import math
import pickle
import random
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import model_file
from tests.library.streams import KINDS, answers, assert_alike, build, stream, taught

pytestmark = pytest.mark.parametrize("kind", KINDS)

seeds = st.integers(0, 10**6)
sizes = st.integers(1, 90)
settings = st.fixed_dictionaries(
    {
        "alpha": st.sampled_from([0.01, 0.5, 1, 30]),
        "min_count": st.sampled_from([0, 1, 2, 3.5, 8]),
        "prior": st.sampled_from(["learned", "uniform", {"a": 0.2, "b": 0.5}]),
    }
)


def test_an_empty_model_knows_nothing(kind):
    model = build(kind)
    x = stream(kind, 1, 0)[0][0]
    assert model.predict_proba_one(x) == model.joint_log_likelihood(x) == {}
    assert model.predict_one(x) is model.explain_one(x) is None
    assert model.score_many([x]).shape == (1, 0)
    assert (model.classes_, model.n_learned, model.n_features) == ([], 0, 0)


@given(seed=seeds, size=sizes, params=settings)
def test_order_does_not_matter(kind, seed, size, params):
    events = stream(kind, size, seed)
    shuffled = random.Random(seed).sample(events, size)
    assert_alike(taught(kind, events, **params), taught(kind, shuffled, **params), kind)


@given(seed=seeds, size=sizes, cut=sizes, params=settings)
def test_merging_equals_one_stream(kind, seed, size, cut, params):
    events = stream(kind, size, seed)
    merged, other = taught(kind, events[:cut], **params), taught(kind, events[cut:])
    untouched = pickle.dumps(other)
    merged.merge(other)
    assert_alike(merged, taught(kind, events, **params), kind)
    assert merged.n_learned == size
    assert pickle.dumps(other) == untouched


@given(seed=seeds, size=sizes, kept=st.integers(0, 60), params=settings)
def test_unlearning_undoes_learning(kind, seed, size, kept, params):
    rng = random.Random(seed)
    events = [(x, y, rng.choice([1, 1, 0.1, 2.5])) for x, y in stream(kind, size, seed)]
    model, expected = build(kind, **params), build(kind, **params)
    for event in rng.sample(events, size):
        model.learn_one(*event)
    for event in events[kept:]:
        model.unlearn_one(*event)
    for event in events[:kept]:
        expected.learn_one(*event)
    assert_alike(model, expected, kind, 1e-6)
    for x, y in stream(kind, 20, seed + 1):
        model.learn_one(x, y)
        expected.learn_one(x, y)
    assert_alike(model, expected, kind, 1e-6)


@given(seed=seeds)
def test_unlearning_what_was_never_learned_leaves_a_sound_model(kind, seed):
    model = taught(kind, stream(kind, 40, seed))
    for x, y in stream(kind, 30, seed + 1):
        model.unlearn_one(x, y, 1.5)
        assert all(math.isfinite(score) for score in model.joint_log_likelihood(x).values())
    assert_alike(copy.deepcopy(model), model, kind)


@given(seed=seeds, size=sizes, first=settings, then=settings, fading=st.sampled_from([None, 9]))
def test_a_setting_changed_late_equals_one_set_from_the_start(
    kind, seed, size, first, then, fading
):
    events = stream(kind, size, seed)
    model = taught(kind, events[: size // 2], half_life=fading, **first)
    model.mutate(then)
    for x, y in events[size // 2 :]:
        model.learn_one(x, y)
    assert_alike(model, taught(kind, events, half_life=fading, **then), kind)
    for name, value in first.items():
        setattr(model, name, value)
    assert_alike(model, taught(kind, events, half_life=fading, **first), kind)


@given(seed=seeds, size=sizes, params=settings)
def test_a_weight_of_two_is_learning_twice(kind, seed, size, params):
    events = stream(kind, size, seed)
    model = build(kind, **params)
    for x, y in events:
        model.learn_one(x, y, 2)
        model.learn_one(x, "never", 0)
    assert_alike(model, taught(kind, events * 2, **params), kind)


@given(seed=seeds, size=sizes, params=settings)
def test_score_then_learn_equals_the_loop(kind, seed, size, params):
    events = stream(kind, size, seed)
    model, looped = build(kind, **params), build(kind, **params)
    scores = model.score_then_learn(*zip(*events, strict=True))
    for row, (x, y) in zip(scores.tolist(), events, strict=True):
        expected = looped.predict_proba_one(x)
        assert row == [expected.get(label, 0) for label in model.classes_]
        looped.learn_one(x, y)
    assert pickle.dumps(model) == pickle.dumps(looped)


def test_what_is_learned_is_the_event_as_it_is_now_not_as_it_was_scored(kind):
    rng, model, reused = random.Random(9), build(kind), {}
    events = stream(kind, 200, 9)
    for x, y in events:
        reused.update(x)
        for name in rng.sample(list(reused), len(reused) // 2):
            reused[name] = rng.choice([1, None]) if name != "body" else "other words"
        model.predict_one(reused if rng.random() < 0.5 else x)
        if rng.random() < 0.3:
            model.explain_one(events[0][0])
        reused.clear()
        reused.update(x)
        model.learn_one(reused, y)
    assert pickle.dumps(model) == pickle.dumps(taught(kind, events))


def test_predicting_never_changes_the_model(kind):
    model = taught(kind, stream(kind, 50, 1))
    before = pickle.dumps(model)
    new = {f"new{i}": 1 for i in range(1000)}
    for x in [new, *(x for x, _ in stream(kind, 20, 2))]:
        model.predict_proba_one(x)
        model.debug_one(x)
    model.top_features("a")
    assert pickle.dumps(model) == before


def test_missing_values_are_skipped(kind):
    events = stream(kind, 40, 3)
    gaps = {"gap": None, "hole": math.nan, "void": np.float32("nan")}
    model = taught(kind, [({**x, **gaps}, y) for x, y in events])
    assert_alike(model, taught(kind, events), kind, 0)
    x = events[0][0]
    assert model.predict_proba_one({**x, **gaps}) == model.predict_proba_one(x)


@pytest.mark.parametrize("bad", [[1], {"a": 1}, object(), math.inf, -1e101])
def test_a_refused_feature_is_named_and_changes_nothing(kind, bad):
    events = stream(kind, 20, 4)
    model = taught(kind, events)
    before = pickle.dumps(model)
    x = {**events[0][0], "fresh": 1, "culprit": bad}
    for attempt in [
        lambda: model.learn_one(x, "new class"),
        lambda: model.unlearn_one(x, "a"),
        lambda: model.predict_one(x),
        lambda: model.learn_many([events[1][0], x], ["other", "a"]),
        lambda: model.score_then_learn([events[1][0], x], ["other", "a"]),
    ]:
        with pytest.raises((TypeError, ValueError), match="culprit"):
            attempt()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("y", "w", "named"),
    [(None, 1, "label"), (math.nan, 1, "label"), ([], 1, "label")]
    + [("a", w, "weight") for w in (-1, math.nan, math.inf, 10**40, "2", [2])]
    + [pytest.param("a", 10**400, "weight", id="huge")],
)
def test_a_refused_label_or_weight_changes_nothing(kind, y, w, named):
    model = taught(kind, stream(kind, 20, 5))
    before = pickle.dumps(model)
    with pytest.raises((TypeError, ValueError), match=named):
        model.learn_one({"fresh": 1}, y, w)
    with pytest.raises((TypeError, ValueError), match=named):
        model.score_then_learn([{"fresh": 1}] * 2, ["b", y], [1, w])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, v) for name in ("alpha", "min_count") for v in (-1, math.nan, math.inf, "1", None)]
    + [("prior", v) for v in ("flat", None, {}, {"a": -0.1}, {"a": 0.8, "b": 0.8}, {"a": "x"})],
)
def test_a_bad_setting_changes_nothing(kind, name, value):
    model = taught(kind, stream(kind, 20, 6))
    before = pickle.dumps(model)
    for attempt in [
        lambda: setattr(model, name, value),
        lambda: model.mutate({"alpha": 7, "min_count": 3, name: value}),
        lambda: build(kind, **{name: value}),
    ]:
        with pytest.raises(ValueError, match=name):
            attempt()
    assert pickle.dumps(model) == before


def test_fixed_parameters_cannot_be_changed(kind):
    model = build(kind)
    with pytest.raises(AttributeError, match="half_life"):
        model.half_life = 10
    with pytest.raises(ValueError, match="max_features"):
        model.mutate({"max_features": 5})


def test_the_three_priors(kind):
    model = taught(kind, [({}, "a")] * 6 + [({}, "b"), ({}, "c")], prior="learned")
    assert model.class_counts == {"a": 6, "b": 1, "c": 1}
    assert model.predict_proba_one({}) == pytest.approx({"a": 0.75, "b": 0.125, "c": 0.125})
    model.prior = "uniform"
    assert model.predict_proba_one({}) == pytest.approx(dict.fromkeys("abc", 1 / 3))
    model.prior = {"b": 0.5}
    assert model.predict_proba_one({}) == pytest.approx({"a": 0.25, "b": 0.5, "c": 0.25})
    model.prior = {"a": 0.4, "b": 0.6}
    assert model.predict_proba_one({}) == pytest.approx({"a": 0.4, "b": 0.6, "c": 0})
    assert (model.p_class("b"), model.p_class("unseen")) == pytest.approx((0.6, 0))


@given(seed=seeds, size=sizes, half_life=st.sampled_from([6, 10, 200]))
def test_half_life_weighs_events_by_their_age(kind, seed, size, half_life):
    events = stream(kind, size, seed)
    weighted = build(kind)
    for age, (x, y) in enumerate(reversed(events)):
        weighted.learn_one(x, y, 0.5 ** (age / half_life))
    assert_alike(taught(kind, events, half_life=half_life), weighted, kind)


def test_fading_goes_on_without_overflow(kind):
    events = stream(kind, 5000, 7)
    model, recent = taught(kind, events, half_life=2), taught(kind, events[:2000], half_life=2)
    for x, y in events[2000:]:
        recent.learn_one(x, y)
        if x is events[3333][0]:
            recent = copy.deepcopy(recent)
    assert_alike(model, recent, kind)
    weighted = build(kind, prior="learned")
    for age, (_, y) in enumerate(reversed(events[-150:])):
        weighted.learn_one({}, y, 0.5 ** (age / 2))
    model.prior = "learned"
    assert [model.p_class(y) for y in "abc"] == pytest.approx([weighted.p_class(y) for y in "abc"])
    assert all(math.isfinite(s) for scores in answers(model, kind) for s in scores.values())


def test_a_fading_model_refuses_to_unlearn_or_merge(kind):
    fading, plain = build(kind, half_life=5), build(kind)
    for attempt in [
        lambda: fading.unlearn_one({}, "a"),
        lambda: fading.merge(plain),
        lambda: plain.merge(fading),
    ]:
        with pytest.raises(ValueError, match="half_life"):
            attempt()


def test_only_models_of_one_kind_merge(kind):
    other = "gaussian" if kind != "gaussian" else "kernel"
    with pytest.raises(TypeError, match="cannot merge"):
        build(kind).merge(build(other))


def test_past_max_features_the_rarest_are_dropped(kind):
    model = build(kind, max_features=20)
    for i in range(500):
        model.learn_one({f"once{i}": 1, f"often{i % 2}": 1 + (i % 4 > 1), "all": 1 + i % 2}, i % 2)
        assert model.n_features <= 20
    kept = str(model.top_features(0, 50))
    assert all(name in kept for name in ("often0", "often1", "all", "once499"))
    assert "once3'" not in kept
    assert_alike(copy.deepcopy(model), model, kind)


@given(seed=seeds, params=settings)
def test_an_explanation_adds_up_to_the_score(kind, seed, params):
    model = taught(kind, stream(kind, 60, seed), **params)
    x = stream(kind, 1, seed + 1)[0][0]
    scores = model.joint_log_likelihood(x)
    for label in [None, "b"]:
        why = model.explain_one(x, label)
        assert scores[why.label] == pytest.approx(scores[label or model.predict_one(x)])
        rival = max(score for other, score in scores.items() if other != why.label)
        assert why.score == pytest.approx(scores[why.label] - rival, abs=1e-9)
        assert why.score == pytest.approx(why.prior + sum(why.features.values()), abs=1e-9)
    assert repr(model.explain_one(x).label) in model.debug_one(x)


def test_top_features_finds_the_telling_one(kind):
    model = build(kind)
    for i in range(60):
        model.learn_one({"noise": 1 + i // 2 % 2, "telling": i % 2}, i % 2 == 1)
    (name, score), *rest = model.top_features(True)
    assert name in ("telling", ("telling", 1))
    assert score > max(0, *(other for _, other in rest))
    assert len(model.top_features(True, 1)) == 1


@given(seed=seeds, size=sizes, params=settings, fading=st.sampled_from([None, 7]))
def test_a_saved_model_goes_on_learning_identically(kind, seed, size, params, fading):
    model = taught(kind, stream(kind, size, seed), half_life=fading, max_features=45, **params)
    stored = model_file.encode(model_file.capture(model))
    twins = [model_file.decode(stored)[0], pickle.loads(pickle.dumps(model))]
    twins.append(model.clone(include_attributes=True))
    later = list(zip(*stream(kind, 40, seed + 1), strict=True))
    expected = model.score_then_learn(*later)
    for twin in twins:
        assert twin._get_params() == model._get_params()
        assert np.array_equal(twin.score_then_learn(*later), expected)


def test_threads_share_a_model(kind):
    class Slow(collections.UserDict):
        def __getitem__(self, name):
            time.sleep(0)  # hands the GIL over in the middle of an event
            return self.data[name]

    events = stream(kind, 600, 8)
    model, failures = build(kind), []

    def work(part):
        try:
            for x, y in part:
                model.learn_one(Slow(x), y)
                model.predict_proba_one(x)
                model.min_count = len(x) % 3
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=(events[i::3],)) for i in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    model.min_count = 0
    assert not failures
    assert_alike(model, taught(kind, events), kind)
