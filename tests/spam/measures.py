"""How a filter's scores are judged, by the tests and by the benchmark."""

import numpy as np
from sklearn.metrics import roc_auc_score

MOST_ERROR = {
    "sms": 0.21,
    "youtube": 0.95,
    "spamassassin": 0.05,
    "spamassassin by date": 0.10,
    "enron1": 0.12,
    "trec07-fifth": 0.016,
}
# In percent. By date, spamassassin opens with a third of its spam, before there is enough ham.
LEAST_CAUGHT = dict.fromkeys(MOST_ERROR, 85) | {"youtube": 75, "spamassassin by date": 50}
MAIL_STREAMS = ("spamassassin by date", "trec07-fifth")  # raw mail in order of arrival


def chances_of_spam(probabilities):
    """Of a whole stream. An empty filter gives no probability, and its score is that of a tie."""
    return np.concatenate([[0.5], probabilities[1:, 1]])


def ranking_error(scores, spam):
    """(1-ROCA)%: how often a ham scores above a spam."""
    return 100 * (1 - roc_auc_score(spam, scores))


def calibration_error(chances, spam):
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(chances * 10, 9).astype(int)
    return np.abs(np.bincount(bins, chances - spam)).sum() / len(spam)
