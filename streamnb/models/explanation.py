"""Why a model chose a class, and which features speak for one."""

import dataclasses
import heapq
from typing import Any

import numpy as np

from streamnb.engine.core import Engine
from streamnb.engine.shares import feature_names, joint_scores, score_parts

ABSENT = "(absent features)"
_SCORES_AT_ONCE = 1 << 16  # bounds the memory that ranking a large vocabulary takes


@dataclasses.dataclass(frozen=True)
class Explanation:
    """The log-odds of `label` against `against`: `score` is `prior` plus all of `features`."""

    label: Any
    against: Any
    prior: float
    features: dict[Any, float]  # the strongest first, for or against
    score: float

    def __str__(self) -> str:
        rows = [(repr(name), share) for name, share in self.features.items()]
        rows += [("prior", self.prior), ("total", self.score)]
        width = max(len(name) for name, _ in rows)
        title = f"Log-odds of {self.label!r} against {self.against!r}"
        return "\n".join([title, *(f"{name:<{width}}  {share:+10.4f}" for name, share in rows)])


def class_number(engine: Engine, label: Any) -> int:
    if label not in engine.classes.index:
        raise ValueError(f"the model has not seen the class {label!r}")
    return engine.classes.index[label]


def explain(engine: Engine, x: Any, label: Any) -> Explanation | None:
    with engine.lock:
        scores = joint_scores(engine, x).tolist()
        labels = engine.classes.labels
        if len(labels) < 2:
            return None
        ranking = sorted(range(len(labels)), key=scores.__getitem__, reverse=True)
        own = ranking[0] if label is None else class_number(engine, label)
        other = ranking[own == ranking[0]]
        priors, baselines, shares = score_parts(engine, [own, other])
        names = feature_names(engine)
    features = dict(zip(names, (shares[:, 0] - shares[:, 1]).tolist(), strict=True))
    if absent := float(baselines[0] - baselines[1]):
        features[ABSENT] = absent
    features = dict(sorted(features.items(), key=lambda item: -abs(item[1])))
    prior = float(priors[0]) - float(priors[1])
    return Explanation(labels[own], labels[other], prior, features, prior + sum(features.values()))


def top_features(engine: Engine, label: Any, n: int) -> list[tuple[Any, float]]:
    """Ranked by the log-odds that each adds against the best other class."""
    candidates = []
    with engine.lock:
        own = class_number(engine, label)
        step = _SCORES_AT_ONCE // engine.classes.size
        for part in engine.likelihood.parts():
            for start in range(0, part.store.table.size, step):
                rows, shares = part.survey(engine.smoothing, own, start, start + step)
                others = np.delete(shares, own, axis=1)
                odds = shares[:, own] - (others.max(axis=1) if others.size else 0)
                for best in np.argsort(-odds, kind="stable")[: max(n, 0)].tolist():
                    name = part.shown(part.store.table.name(rows[best]))
                    candidates.append((name, float(odds[best])))
    return heapq.nlargest(n, candidates, key=lambda candidate: candidate[1])
