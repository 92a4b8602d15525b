"""The pass that serves a batch, in which each event stands or falls by itself, and its limits."""

import collections
import copy
import pickle

import pytest

from streamnb import AutoTune, CategoricalNB, KernelNB, MixedNB, MultinomialNB, SpamFilter
from streamnb.errors import SizeLimitError, WeightLimitError
from tests.library.streams import KINDS, build, stream, taught


class PanicException(BaseException):
    """As an extension written in Rust raises it."""


class Failing(collections.UserDict):
    def __init__(self, error):
        super().__init__(fresh=1)
        self.error = error

    def items(self):
        yield from self.data.items()
        raise self.error


def limited(model, max_bytes=1 << 30):
    model._set_limits(1000, max_bytes)
    return model


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_pass_equals_a_loop_over_the_good_rows(kind, tuned):
    rows = [(x, None if i % 3 == 1 else y, i % 4) for i, (x, y) in enumerate(stream(kind, 60, 1))]
    bad = {
        0: (Failing(IndexError()), "new", 1),
        7: (Failing(PanicException()), "a", 1),
        20: ({"fresh": 1}, "new", -1),
        21: ({"fresh": []}, None, 1),
        30: ({"fresh": 1}, [], 1),
    }
    rows = [bad.get(i, row) for i, row in enumerate(rows)]
    model, looped = (AutoTune(build(kind)) if tuned else build(kind) for _ in range(2))
    outcome = model._run_rows(*map(list, zip(*rows, strict=True)))
    assert outcome.errors.keys() == bad.keys()
    for i, (x, y, w) in enumerate(rows):
        if i not in bad:
            expected = looped.predict_proba_one(x)
            assert list(outcome.probabilities[i]) == [expected.get(c, 0) for c in model.classes_]
            assert (outcome.n_learned[i], outcome.n_classes[i]) == (looped.n_learned, len(expected))
            if y is not None:
                looped.learn_one(x, y, w)
    assert pickle.dumps(model) == pickle.dumps(looped)


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, MemoryError])
def test_what_another_process_would_not_meet_is_raised(error):
    with pytest.raises(error):
        MultinomialNB()._run_rows([Failing(error())], ["a"])


def test_without_learning_labels_are_only_checked():
    model = limited(MultinomialNB())
    outcome = model._run_rows(["a", "b"], ["x", "y"], [1, 1001], learning=False)
    assert (list(outcome.errors), model.classes_) == ([1], [])


def test_a_repeated_report_is_not_counted_and_each_row_has_a_verdict():
    outcome = SpamFilter()._run_rows(list("aabc"), ["spam", "spam", None, 0], ids=[1, 1, 2, 3])
    assert (outcome.n_learned, outcome.verdicts) == ([0, 1, 1, 1], ["unsure"] * 4)


@pytest.mark.parametrize(
    ("model", "x", "w", "problem"),
    [
        (SpamFilter(), "hi", 1e30, "weight is over 1,000"),
        (build("gaussian"), {"x": 1}, 1001, "weight is over 1,000"),
        (build("multinomial"), {"x": 1.7e9}, 1, "a count times the weight is over 1,000,000"),
        (build("complement"), {"x": 1001}, 1000, "a count times"),
        (build("mixed"), {"body": "hi " * 1001}, 1000, "a count times"),
        (build("multinomial"), dict.fromkeys(range(11), 1e6), 1, "sum of the counts"),
    ],
)
def test_a_heavy_event_is_refused(model, x, w, problem):
    with pytest.raises(WeightLimitError, match=problem):
        limited(model).learn_one(x, "spam", w)
    assert (model.classes_, model.n_features) == ([], 0)


@pytest.mark.parametrize("kind", ["bernoulli", "categorical", "gaussian", "mixed", "spam"])
def test_a_large_value_that_is_no_count_is_learned(kind):
    model = limited(build(kind))
    model.learn_one({"time": 1.7e9}, "spam", 1000)
    assert model.n_features == 1


def test_wide_events_and_new_classes_are_refused_before_they_take_memory():
    model = limited(KernelNB())
    model.learn_many([{"x": 1}] * 100, range(100))
    before = pickle.dumps(model)
    with pytest.raises(SizeLimitError, match="its new features would take the model past"):
        model.learn_one(dict.fromkeys(range(50_000), 1.0), 0)
    assert pickle.dumps(model) == before
    model = limited(KernelNB(), 1 << 20)
    model.learn_one(dict.fromkeys(range(800), 1.0), "a")
    with pytest.raises(SizeLimitError, match="a new class"):
        model.learn_one({}, "b")


@pytest.mark.parametrize("model", [CategoricalNB(), MixedNB()])
def test_long_categories_count_by_their_bytes(model):
    events = [{"note": f"{i:060000}"} for i in range(30)]
    outcome = limited(model, 1 << 20)._run_rows(events, ["a"] * 30)
    assert list(outcome.errors) == list(range(17, 30))


def test_the_totals_of_each_categorical_feature_count():
    def n_taken(events):
        model = limited(CategoricalNB(), 100_000)
        model.learn_many([{}] * 50, range(50))
        model._run_rows(events, [0] * len(events))
        return model.n_features

    one_feature, many = n_taken([{0: i} for i in range(300)]), n_taken([{i: 0} for i in range(300)])
    assert 300 > one_feature > 3 * many > 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_refuses_the_same_events_whatever_the_history(kind):
    model = taught(kind, stream(kind, 80, 2))
    unlearned = {f"unlearned {i}": 1 for i in range(5)}
    events = [{f"unlearned {i}": 1} for i in range(9)]
    seen = set()
    for max_bytes in (int(1000 * 1.03**step) for step in range(200)):
        twins = copy.deepcopy(model), copy.deepcopy(model)
        twins[0].learn_one(unlearned, "a")
        twins[0].unlearn_one(unlearned, "a")
        twins[0].min_count = 3
        one, other = (limited(t, max_bytes)._run_rows(events, ["a"] * 9).errors for t in twins)
        assert one.keys() == other.keys()
        seen.add(len(one))
    assert {0, 9} < seen


def test_a_model_past_the_limit_learns_what_does_not_grow_it():
    model = MultinomialNB()
    model.learn_many(["win cash", "team lunch"], ["spam", "ham"])
    outcome = limited(model, 10)._run_rows(["win", "prize", "win"], ["ham", "ham", "other"])
    assert (list(outcome.errors), model.class_counts) == ([1, 2], {"spam": 1, "ham": 2})


def test_only_a_limited_model_refuses_a_million_different_words():
    text = " ".join(map(str, range((1 << 20) + 1)))
    assert MultinomialNB().predict_one(text) is None
    model = limited(MultinomialNB())
    with pytest.raises(ValueError, match="different words"):
        model.learn_many(["fine", text], ["a", "b"])
    assert model.n_learned == 0
