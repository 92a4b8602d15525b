"""The public corpora, from the folder that STREAMNB_DATA names."""

import functools
import gzip
import json
import os
from pathlib import Path

import pytest

NAMES = ("sms", "youtube", "spamassassin", "enron1")


def corpus_path(name):
    folder = os.environ.get("STREAMNB_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"STREAMNB_DATA does not name a folder with {name}")
    return Path(folder) / name


@functools.cache
def corpus_rows(name):
    """A corpus as a list of {"id", "text" or "email", "label"}."""
    with gzip.open(corpus_path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def corpus_texts(name):
    """A corpus as (texts, labels); raw e-mail counts as text."""
    rows = corpus_rows(name)
    return [row.get("text", row.get("email")) for row in rows], [row["label"] for row in rows]
