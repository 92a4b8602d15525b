"""Ctrl-C is raised where Python code runs, so it is tried at the start of each Python call."""

import copy
import enum
import itertools
import sys

import numpy as np
import pandas as pd
import pytest

from streamnb import AutoTune
from tests.library.streams import KINDS, answers, build, stream


class Label(enum.Enum):
    """Hashed by Python code."""

    a, b, c, new = range(4)


def labelled(kind, size, seed):
    names = {"a": "ham", "b": "spam", "c": "spam"} if kind == "spam" else Label
    events = [({**x, f"once{seed}-{i}": 1}, y) for i, (x, y) in enumerate(stream(kind, size, seed))]
    return [x for x, _ in events], [names[y] for _, y in events]


def interrupted(action, model, at):
    """Whether the action got as far as that Python call."""
    calls = itertools.count()

    def trace(*_):
        if next(calls) == at:
            raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action(model)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def assert_equals_its_copy(model, kind, later):
    twin = copy.deepcopy(model)
    assert (twin.n_features, twin.prior) == (model.n_features, model.prior)
    assert model.n_features <= model.max_features
    assert kind == "spam" or all(model.class_counts.values())
    assert answers(twin, kind)[:4] == [pytest.approx(each) for each in answers(model, kind)[:4]]
    assert np.allclose(twin.score_then_learn(*later), model.score_then_learn(*later))


@pytest.mark.parametrize("kind", [*KINDS, "spam"])
@pytest.mark.slow
def test_an_interrupted_change_leaves_a_model_that_equals_its_copy(kind):
    start, other = build(kind, max_features=12, prior="uniform"), build(kind)
    start.learn_many(*labelled(kind, 12, 1))
    other.learn_many(*labelled(kind, 12, 2))
    batch, later, new = labelled(kind, 6, 3), labelled(kind, 3, 4), "spam"
    if kind != "spam":
        new = Label.new
        start.learn_one({"its own": 1}, "last of its class")
    actions = [
        (start, lambda model: model.learn_many(batch[0], [*batch[1][1:], new])),
        (start.clone(), lambda model: model.learn_one(batch[0][0], new)),
        (start, lambda model: model.merge(other)),
        (start, lambda model: model.mutate({"prior": {new: 0.9}, "min_count": 2})),
    ]
    if kind != "spam":
        actions.append(
            (start, lambda model: model.unlearn_one({"its own": 1}, "last of its class"))
        )
    for before, action in actions:
        for at in itertools.count():
            model = copy.deepcopy(before)
            if not interrupted(action, model, at):
                break
            assert_equals_its_copy(model, kind, later)
        assert at > 1


def test_an_interrupted_frame_is_learned_whole_or_not_at_all():
    frame, seen = pd.DataFrame({"x": [1.0, 2.0], "y": ["a", "b"]}), set()
    build("mixed").learn_many(frame, [0, 1])  # so that no import is interrupted
    for at in itertools.count():
        model = build("mixed", prior="uniform")
        stopped = interrupted(lambda model: model.learn_many(frame, [0, 1]), model, at)
        seen.add((model.n_learned, model.n_features, len(model.classes_)))
        if not stopped:
            break
    assert seen == {(0, 0, 0), (2, 3, 2)}


def test_an_interrupted_tuner_keeps_a_grid_that_fits_and_stops_watching():
    def action(tuned):
        tuned.alphas = [1, 2]
        tuned.learn_one("win", "a")

    for at in itertools.count():
        tuned = AutoTune()
        stopped = interrupted(action, tuned, at)
        tuned.model.learn_many(["win", "win"], ["a", "a"])
        assert copy.deepcopy(tuned).losses == {}
        if not stopped:
            break
