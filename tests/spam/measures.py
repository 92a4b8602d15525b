"""How a filter's scores are judged, by the tests and by the benchmark."""

import numpy as np
from sklearn.metrics import roc_auc_score

MOST_ERROR = {"sms": 0.55, "youtube": 1.6, "spamassassin": 0.077, "enron1": 0.16}


def ranking_error(scores, spam):
    """(1-ROCA)%: how often a ham scores above a spam."""
    return 100 * (1 - roc_auc_score(spam, scores))


def calibration_error(chances, spam):
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(chances * 10, 9).astype(int)
    return np.abs(np.bincount(bins, chances - spam)).sum() / len(spam)
