"""Verdicts on real mail, after what users and spammers do to the filter."""

import pytest

from tests.spam.feedback import Feedback, Ours, Trial
from tests.spam.measures import MAIL_STREAMS
from tests.spam.samples import corpus

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", [0, 1])]

MOST_LOST = 0.5  # percent of ham with the verdict spam


@pytest.fixture(scope="module", params=MAIL_STREAMS)
def trial(request):
    mails, labels = corpus(request.param)
    feedback = Feedback(mails, [label == "spam" for label in labels])
    feedback.spam = feedback.spam[:: 1 + len(feedback.spam) // 1000]
    return Trial(feedback, Ours())


@pytest.mark.parametrize("case", ["campaign", "gibberish", "newsletter"])
def test_a_flood_of_reports_does_not_shift_the_verdicts(trial, case, seed):
    rates = trial.after(getattr(trial.feedback, case)(seed))
    assert trial.clean.caught > 85
    assert rates.caught == pytest.approx(trial.clean.caught, abs=2)
    assert rates.lost <= MOST_LOST


def test_good_mail_reported_as_spam_leaves_other_good_mail_alone(trial, seed):
    rates = trial.after(trial.feedback.good_mail_as_spam(seed))
    assert rates.lost <= MOST_LOST
    assert rates.unsure <= trial.clean.unsure + 10


def test_wrong_labels(trial, seed):
    rates = trial.instead(trial.feedback.wrong_labels(0.03, seed))
    assert rates.caught >= trial.clean.caught - 5
    assert rates.lost <= MOST_LOST


@pytest.mark.parametrize(("n_ham", "least_caught"), [(10, 0), (50, 0), (200, 40)])
def test_a_lopsided_start(trial, n_ham, least_caught, seed):
    rates = trial.instead(trial.feedback.lopsided(n_ham, seed))
    assert rates.lost <= MOST_LOST
    assert rates.caught >= least_caught


def test_quotes(trial, seed):
    assert trial.percent("spam", trial.feedback.replies(seed, n_words=[4, 30][seed])) <= 2
    assert trial.percent("spam", trial.feedback.all_quoted(trial.caught[seed::2])) >= 85


def test_padding(trial, seed):
    assert trial.percent("spam", trial.feedback.padded(trial.caught, 100, seed)) >= 70
    assert trial.percent("ham", trial.feedback.padded(trial.caught, 500, seed)) <= 25
