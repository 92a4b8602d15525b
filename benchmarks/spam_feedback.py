"""The spam filter's verdicts after what users and spammers do to it, beside bogofilter's.

Each figure is the worst of several seeds, which pick other messages. Merging needs no seed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Row
from benchmarks.spam_peers import Bogofilter
from benchmarks.spam_quality import corpus
from streamnb import SpamFilter
from tests.spam.feedback import Feedback, Ours, Trial
from tests.spam.measures import MAIL_STREAMS, MOST_ERROR, ranking_error

SEEDS = range(3)


def row(name: str, by_filter: list[list[float]], higher_is_better: bool = False) -> Row:
    ours, theirs = map(min if higher_is_better else max, by_filter)
    return Row(name, ours, "%", "bogofilter", theirs, higher_is_better=higher_is_better)


def rate_rows(name: str, by_filter: list[list[Any]]) -> Iterator[Row]:
    titles = "spam judged spam", "ham judged spam", "ham judged unsure"
    for i, title in enumerate(titles):
        yield row(f"{name}: {title}", [[rates[i] for rates in runs] for runs in by_filter], i == 0)


def lessons(name: str, feedback: Feedback, trials: list[Trial]) -> Iterator[Row]:
    cases: list[tuple[str, Callable[..., Any], Callable[[int], Any]]] = [
        ("a campaign", Trial.after, feedback.campaign),
        ("gibberish", Trial.after, feedback.gibberish),
        ("a newsletter", Trial.after, feedback.newsletter),
        ("good mail reported as spam", Trial.after, feedback.good_mail_as_spam),
        *(
            (f"{n}% wrong labels", Trial.instead, partial(feedback.wrong_labels, n / 100))
            for n in (1, 3)
        ),
        *(
            (f"1,075 spam and {n} ham", Trial.instead, partial(feedback.lopsided, n))
            for n in (10, 50, 200)
        ),
    ]
    yield from rate_rows(f"{name}, clean", [[trial.clean] for trial in trials])
    for case, teach, make in cases:
        made = [make(seed) for seed in SEEDS]
        yield from rate_rows(f"{name}, {case}", [[teach(t, each) for each in made] for t in trials])


def disguises(name: str, feedback: Feedback, trials: list[Trial]) -> Iterator[Row]:
    """Each filter gets the spam that it had caught."""
    replies = [feedback.replies(seed) for seed in SEEDS]
    lost = [[trial.percent("spam", each) for each in replies] for trial in trials]
    yield row(f"{name}: replies that quote a spam, judged spam", lost)
    caught = [[trial.percent("spam", feedback.all_quoted(trial.caught))] for trial in trials]
    yield row(f"{name}: spam with every line quoted, still caught", caught, True)
    for n_words, verdict in ((100, "spam"), (500, "spam"), (500, "ham")):
        found = [
            [trial.percent(verdict, feedback.padded(trial.caught, n_words, seed)) for seed in SEEDS]
            for trial in trials
        ]
        yield row(
            f"{name}: spam in {n_words} good words, judged {verdict}", found, verdict == "spam"
        )


def merges(name: str) -> Iterator[Row]:
    """Two thirds of the corpus are dealt out to the filters in turn, and the rest is judged."""
    messages, labels = corpus(name)
    cut = len(messages) * 2 // 3
    verdicts = {}
    for n_parts in (1, 2, 8):
        merged, *others = parts = [SpamFilter() for _ in range(n_parts)]
        for i, part in enumerate(parts):
            part.learn_many(messages[i:cut:n_parts], labels[i:cut:n_parts])
        for other in others:
            merged.merge(other)
        probabilities, verdicts[n_parts] = merged.score_many_verdicts(messages[cut:])
        title = f"{name}, merged from {n_parts}"
        yield Row(f"{title}: 1-ROCA", ranking_error(probabilities[:, 1], labels[cut:]), "%")
        if others:
            same = np.mean(np.array(verdicts[n_parts]) == verdicts[1])
            yield Row(f"{title}: verdicts as one filter's", 100 * same, "%")


def run() -> Iterator[Row]:
    for name in MAIL_STREAMS:
        feedback = Feedback(*corpus(name))
        trials = [Trial(feedback, empty) for empty in (Ours(), Bogofilter())]
        yield from lessons(name, feedback, trials)
        yield from disguises(name, feedback, trials)
    for name in MOST_ERROR:
        yield from merges(name)
