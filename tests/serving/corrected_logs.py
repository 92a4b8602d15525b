"""Seeded logs with corrections, and the labels that they come down to."""

import random

from river import feature_extraction

import streamnb
from streamnb.consumers.records.message import Message
from tests.library import streams


def tfidf():
    return feature_extraction.TFIDF() | streamnb.MultinomialNB()


def corrected_log(kind, seed, size=80, labels=(*streams.LABELS, "rare"), with_ids=True):
    """The log, and each message's last label in the order in which those came."""
    rng, log, final = random.Random(seed), [], {}
    is_text = kind not in streams.KINDS
    for number, (x, y) in enumerate(streams.stream("bernoulli" if is_text else kind, size, seed)):
        content = {"text": " ".join([*x, f"only{number}"])} if is_text else {"features": x}
        content |= {"id": number if with_ids else None, "weight": rng.choice([None, None, 2, 0.5])}
        final[number] = Message(label=y if y in labels else rng.choice(labels), **content)
        log.append(final[number])
        while rng.random() < 0.4:
            old = final.pop(which := rng.choice(list(final)))
            new = rng.choice([label for label in labels if label != old.label])
            final[which] = Message(old.text, new, old.id, old.weight, None, old.features, old.label)
            log += [final[which]] * (2 if with_ids and rng.random() < 0.2 else 1)
    return log, list(final.values())


def plain_loop(model, messages):
    for each in messages:
        x = each.features if each.text is None else each.text
        model.learn_one(x, each.label, w=each.weight or 1)
    return model
