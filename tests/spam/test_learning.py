"""What a report adds, and how that becomes a score."""

import math
import pickle
from collections import defaultdict

import numpy as np
import pytest

from streamnb import AutoTune, SpamFilter
from tests.spam.samples import NOTE, PITCH, cells, mail, prose, stream, tokens, trained


def documented_score(table, message, alpha=0.05, min_count=0, lengths_vote=True):
    """The raw score of a short text, from a table like that of `cells`."""
    active = {token: row for token, row in table.items() if row[0] + row[2] >= min_count}
    totals = [sum(row[c] + alpha for row in active.values()) for c in (0, 2)]
    voters = {token for token in tokens(message) if lengths_vote or "<length" not in token}
    rows, size = [active[token] for token in voters & active.keys()], len(tokens(message))
    ratios = [math.log((row[2] + alpha) / (row[0] + alpha) * totals[0] / totals[1]) for row in rows]
    votes = sum(ratio * abs(ratio) ** 0.5 for ratio in ratios)
    adjustments = sum((row[3] - row[1]) / math.sqrt(1 + (row[0] + row[2]) / 300) for row in rows)
    return votes / (min(size, 2 * len(rows)) + 10) + adjustments / math.sqrt(size + 10)


@pytest.mark.parametrize(("alpha", "min_count"), [(0.05, 0), (1, 0), (0.3, 3)])
def test_learning_and_scoring_follow_the_documented_formulas(alpha, min_count):
    pairs, query = stream(120, noise=0.1), "Claim the draft prize on Thursday, xyzzy"
    table, n_counted = defaultdict(lambda: [0, 0, 0, 0]), 0
    for i, (text, label) in enumerate(pairs):
        spam = label == "spam"
        raw = documented_score(table, text, lengths_vote=i >= 20) if i >= 2 else 0
        margin = raw if spam else -raw
        trust = 1 / (1 + math.exp(-3.25 * margin) * 0.003 / 0.997) if i >= 2 else 0
        step = 4 * trust / (1 + math.exp(2 * margin)) / math.sqrt(len(tokens(text)) + 10)
        n_counted += margin < 4
        for token in tokens(text) if margin < 4 else ():
            table[token][2 * spam] += 1
            table[token][2 * spam + 1] += step
    spam_filter = trained(pairs)
    spam_filter.score_one(query)
    spam_filter.mutate({"alpha": alpha, "min_count": min_count})
    expected = 3.25 * documented_score(table, query, alpha, min_count)
    assert spam_filter.score_one(query) == pytest.approx(expected, rel=1e-9)
    assert n_counted < spam_filter.n_learned == 120


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_copies_stop_counting(label):
    spam_filter, text = trained(), prose(200)
    spam_filter.learn_many(
        [mail(text, headers=f"To: {prose(1, i)}\n") for i in range(500)], [label] * 500
    )
    assert spam_filter.class_counts[label] == 530
    assert sum(cells(spam_filter)[text[:7]][::2]) < 5
    assert spam_filter.predict_proba_one(mail(text))[label] > 0.999


def test_a_long_message_adds_no_more_than_one_of_a_thousand_tokens_and_is_evicted_first():
    spam_filter = SpamFilter(max_features=10_000)
    spam_filter.learn_one(prose(3000), "spam")
    assert sum(row[2] for row in cells(spam_filter).values()) == pytest.approx(1000)
    spam_filter.learn_one(NOTE, "ham")
    for seed in range(1, 5):
        spam_filter.learn_one(prose(3000, seed), "spam")
    assert tokens(NOTE) <= cells(spam_filter).keys()


def test_a_run_of_one_label_gets_a_limited_gradient():
    spam_filter, texts = trained(), [prose(10, seed) for seed in range(51)]
    spam_filter.learn_many([NOTE, *texts[:50], NOTE, texts[50]], [0, *[1] * 50, 0, 1])
    table = cells(spam_filter)
    gradients = [table[text[:7]][3] * math.sqrt(len(tokens(text)) + 10) / 4 for text in texts]
    assert sum(gradients[:50]) == pytest.approx(2)
    assert gradients[49] == 0 < gradients[50]


@pytest.mark.parametrize(("weight", "steps"), [(0.25, 0.25), (1000, 1)])
def test_a_weight_multiplies_the_count_but_never_lengthens_the_step(weight, steps):
    plain, weighted = trained(), trained()
    plain.learn_one("xyzzy", "spam")
    weighted.learn_one("xyzzy", "spam", weight)
    assert cells(weighted)["xyzzy"] == pytest.approx(
        [0, 0, weight, steps * cells(plain)["xyzzy"][3]]
    )


def test_counts_and_adjustments_fade_by_their_age():
    spam_filter = trained(half_life=10)
    spam_filter.learn_one("xyzzy", "spam")
    fresh = cells(spam_filter)["xyzzy"]
    spam_filter.learn_many([NOTE] * 20, ["ham"] * 20)
    assert cells(spam_filter)["xyzzy"] == pytest.approx([amount / 4 for amount in fresh])
    expected = 3.25 * documented_score(cells(spam_filter), "xyzzy prize")
    assert spam_filter.score_one("xyzzy prize") == pytest.approx(expected)


def test_settings_and_tuning_change_nothing_that_is_learned():
    pairs = stream(600, noise=0.4)
    other, tuned = trained(pairs, alpha=3, min_count=4, prior={"spam": 0.1}), AutoTune(SpamFilter())
    tuned.learn_many(*zip(*pairs, strict=True))
    plain = trained(pairs)
    for model in (other, tuned.model):
        model.mutate({"alpha": 0.05, "min_count": 0, "prior": "learned"})
        assert cells(model) == cells(plain)
        assert model.score_one(PITCH) == plain.score_one(PITCH)


def test_merging_adds_counts_and_averages_adjustments():
    ours, other = trained(), trained(stream(50, seed=1))
    before, theirs, untouched = cells(ours), cells(other), pickle.dumps(other)
    ours.merge(other)
    for token, row in cells(ours).items():
        parts = np.array([before.get(token, [0] * 4), theirs.get(token, [0] * 4)])
        assert row[::2] == parts[:, ::2].sum(axis=0).tolist()
        assert row[1::2] == pytest.approx(np.average(parts[:, 1::2], axis=0, weights=[60, 50]))
    assert (ours.n_learned, pickle.dumps(other)) == (110, untouched)
