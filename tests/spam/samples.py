"""Messages and filters that the spam tests share."""

import base64
import itertools
import random

from streamnb import SpamFilter
from streamnb.spam.tokens import readable
from tests.corpora import corpus_rows
from tests.spam.feedback import by_date

PITCH = (
    "URGENT! You have won a guaranteed cash prize. Claim your free bonus now: "
    "call 09061701461 today, limited offer, click here to collect your reward!"
)
NOTE = "Hi Sam, shall we move the team meeting to Thursday? I will bring the draft report along."

_SPAM_WORDS = PITCH.split()
_HAM_WORDS = f"{NOTE} lunch project review notes garden weekend train thanks agenda budget".split()


def stream(size, seed=0, noise=0.2):
    """Generated (text, label) pairs, in which each class borrows some words from the other."""
    rng = random.Random(seed)
    pairs = []
    for i in range(size):
        label = ("ham", "spam")[i % 2]
        own, other = (_SPAM_WORDS, _HAM_WORDS)[:: 1 if label == "spam" else -1]
        start = rng.randrange(len(own))
        run = itertools.islice(itertools.cycle(own), start, start + rng.randint(4, 14))
        words = [rng.choice(other) if rng.random() < noise else word for word in run]
        pairs.append((" ".join(words), label))
    return pairs


def trained(pairs=None, **params):
    spam_filter = SpamFilter(**params)
    for message, label in stream(60) if pairs is None else pairs:
        spam_filter.learn_one(message, label)
    return spam_filter


def tokens(message):
    return set(SpamFilter().tokens_one(message))


def cells(spam_filter):
    """By token: ham's count and adjustment, then spam's, as far as they have faded."""
    store, scale = spam_filter._engine.stores[0], spam_filter._engine.classes.scale
    rows = enumerate(store.rows)
    return {readable(store.table.name(i)): (row[1:] / scale).tolist() for i, row in rows if row[0]}


def prose(n_words, seed=0):
    """Made-up words, nearly all different."""
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("bdfgklmnprstaeiou", k=7)) for _ in range(n_words))


def mail(body, content_type="text/plain; charset=utf-8", headers="", encoding=None):
    data = body if isinstance(body, bytes) else body.encode()
    if encoding:
        headers += f"Content-Transfer-Encoding: {encoding}\n"
    if encoding == "base64":
        data = base64.encodebytes(data)
    return f"{headers}Content-Type: {content_type}\n\n".encode() + data


def html(body):
    return mail(body, "text/html; charset=utf-8")


def multipart(*parts, boundary="cut", headers=""):
    delimiter = f"\n--{boundary}\n".encode()
    body = b"".join(delimiter + part for part in parts) + f"\n--{boundary}--\n".encode()
    return mail(body, f"multipart/mixed; boundary={boundary}", headers)


def nested(part, depth):
    level = b"Content-Type: multipart/mixed; boundary=b%d.\n\n--b%d.\n"
    return b"".join(level % (i, i) for i in range(depth)) + part


def corpus(name):
    """A corpus as (messages, labels), with e-mail as bytes."""
    if name.endswith(" by date"):
        return by_date(*corpus(name.removesuffix(" by date")))
    rows = corpus_rows(name)
    messages = [row["text"] if "text" in row else row["email"].encode("latin-1") for row in rows]
    return messages, [row["label"] for row in rows]
