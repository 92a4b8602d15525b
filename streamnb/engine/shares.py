"""Takes a score apart."""

from typing import Any

import cython
import numpy as np
from cython.cimports.streamnb.engine.core import Engine
from cython.cimports.streamnb.likelihoods.base import Likelihood
from cython.cimports.streamnb.statistics.arrays import doubles


def score_parts(engine: Engine, x: Any) -> tuple[Any, Any, list[Any], Any]:
    """By class: the log prior, the baseline, and for each named feature its share.

    The caller holds the lock.
    """
    engine.read(x)
    prior, baseline = np.zeros(engine.classes.size), np.zeros(engine.classes.size)
    engine.prior_scores(doubles(prior))
    engine.likelihood.baseline(engine.smoothing, doubles(baseline))
    parts = engine.likelihood.parts()
    names = [name for part in parts for name in part.names()]
    shares = [part.shares(engine.smoothing) for part in parts]
    return prior, baseline, names, np.concatenate(shares) if len(shares) > 1 else shares[0]


def smoothed_scores(engine: Engine, likelihood: Likelihood, x: Any) -> Any:
    """By class: the event's log-likelihood with unseen features counted as zero counts.

    The caller holds the lock.
    """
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
