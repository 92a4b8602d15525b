"""Takes a score apart. The caller holds the lock."""

from typing import Any

import cython
import numpy as np
from cython.cimports.streamnb.engine.core import Engine
from cython.cimports.streamnb.likelihoods.base import Likelihood
from cython.cimports.streamnb.statistics.arrays import doubles


def log_priors(engine: Engine) -> Any:
    priors = np.zeros(engine.classes.size)
    engine.prior_scores(doubles(priors))
    return priors


def joint_scores(engine: Engine, x: Any) -> Any:
    """Reads an event, and gives its score by class."""
    engine.read(x)
    scores = np.zeros(engine.classes.size)
    engine.joint(engine.smoothing, doubles(scores))
    return scores


def feature_names(engine: Engine) -> list[Any]:
    """Those of the event just read."""
    return [name for part in engine.likelihood.parts() for name in part.names()]


def score_parts(engine: Engine, classes: list[int]) -> tuple[Any, Any, Any]:
    """For each of those classes: the log prior, the baseline, and the share of each feature of
    the event just read."""
    baseline = np.zeros(engine.classes.size)
    engine.likelihood.baseline(engine.smoothing, doubles(baseline))
    shares = [part.shares(engine.smoothing, classes) for part in engine.likelihood.parts()]
    return log_priors(engine)[classes], baseline[classes], np.concatenate(shares)


def smoothed_scores(engine: Engine, likelihood: Likelihood, x: Any) -> Any:
    """By class: the event's log-likelihood with unseen features counted as zero counts."""
    scores = np.zeros(engine.classes.size)
    usual: cython.bint = likelihood.smooth_unseen
    likelihood.parse(x)
    likelihood.locate()
    likelihood.smooth_unseen = True
    try:
        likelihood.score(engine.smoothing, doubles(scores))
    finally:
        likelihood.smooth_unseen = usual
    return scores


def count_unseen(engine: Engine, x: Any) -> tuple[int, int]:
    """Reads an event, and gives how many of its features the model lacks, and how many it has
    in all."""
    engine.read(x)
    unseen: cython.Py_ssize_t = 0
    total: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    part: Likelihood
    for part in engine.likelihood.parts():
        total += part.event.size
        for i in range(part.event.size):
            unseen += part.event.features[i].row < 0
    return unseen, total
