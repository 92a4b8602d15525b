"""Seeded streams that suit each kind of model, and comparisons of what models predict."""

import random

import pytest

import streamnb

MIXED_KINDS = {"body": "text", "zip": "categorical", "amount": "kernel"}
KINDS = ("multinomial", "bernoulli", "complement", "categorical", "gaussian", "kernel", "mixed")
LABELS = ("a", "b", "c")


def build(kind, **params):
    if kind == "mixed":
        params.setdefault("kinds", MIXED_KINDS)
    return streamnb.create(kind, **params)


def _counts(rng, c):
    words = (int(rng.paretovariate(0.7)) + c * rng.randrange(2) for _ in range(rng.randrange(8)))
    return {f"w{word % 60}": rng.choice([1, 1, 1, 2, 3, 0.5, 0]) for word in words}


def _categories(rng, c):
    choices = {"sky": ["sun", "rain", "fog", "snow"], "doors": [2, 3, 4, 5], "new": [True, False]}
    x = {name: rng.choice(values[: 2 + c]) for name, values in choices.items()}
    x["town"] = f"t{int(rng.paretovariate(0.8))}"
    return {name: value for name, value in x.items() if rng.random() < 0.85}


def _numbers(rng, c):
    # Rounded, so that a kernel sketch holds each value exactly.
    x = {f"x{i}": round(rng.gauss(c * i, 1 + i) * 2) / 2 for i in range(3)}
    x.update(constant=0.1, by_class=c / 10, rare=rng.random() if rng.random() < 0.1 else None)
    return {name: value for name, value in x.items() if value is not None and rng.random() < 0.9}


def _mixed(rng, c):
    extra = {"body": " ".join(_counts(rng, c)), "zip": rng.randrange(3 + c)}
    return {**_numbers(rng, c), **_categories(rng, c), **extra, "amount": rng.randrange(9 + c)}


_EVENTS = {"categorical": _categories, "gaussian": _numbers, "kernel": _numbers, "mixed": _mixed}


def stream(kind, size, seed):
    rng = random.Random(seed)
    classes = rng.choices(range(3), weights=[5, 3, 1], k=size)
    return [(_EVENTS.get(kind, _counts)(rng, c), LABELS[c]) for c in classes]


def taught(kind, events, **params):
    model = build(kind, **params)
    for x, y in events:
        model.learn_one(x, y)
    return model


def answers(model, kind):
    return [model.joint_log_likelihood(x) for x, _ in [({}, None), *stream(kind, 25, "probe")]]


def assert_alike(one, other, kind, tolerance=1e-8):
    assert one.n_features == other.n_features
    for ours, theirs in zip(answers(one, kind), answers(other, kind), strict=True):
        assert ours == pytest.approx(theirs, rel=tolerance, abs=tolerance)
