"""Metadata beside a text or an e-mail."""

import datetime
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from streamnb import SpamFilter
from tests.spam.samples import mail, tokens, trained


def test_metadata_gives_tokens_of_its_own():
    own = {"metadata: links=[2, 4)", "metadata: country=nl"}
    assert tokens({"text": "hi", "links": 2, "country": "NL"}) == tokens("hi") | own
    assert tokens({"email": mail("hi"), "links": 3, "country": "nl"}) == tokens(mail("hi")) | own
    assert tokens({"text": "", "email": "a@b.example"}) == {"metadata: email=a@b.example"}


@pytest.mark.parametrize(
    ("values", "word"),
    [
        ([0, -0.0], "0"),
        ([1, 1.9, np.float32(1.5), Decimal("1.2")], "[1, 2)"),
        ([0.25, 0.3], "[0.25, 0.5)"),
        ([-4, np.int8(-7)], "(-8, -4]"),
        ([1e-4, 5e-324], "[0, 0.0009765625)"),
        ([-1e-4], "(-0.0009765625, 0]"),
        ([2**40, 10**400, math.inf], "[1099511627776, inf)"),
        ([-(10**400)], "(-inf, -1099511627776]"),
        ([True, np.True_, "TRUE", [True, None, math.nan]], "true"),
        (["a\n\x0e b\ud800", " A  B"], "a b"),
    ],
)
def test_values_and_their_buckets(values, word):
    for value in values:
        assert tokens({"text": "", "x": value}) == {f"metadata: x={word}"}


def test_lists_and_dicts_give_a_token_for_each_value():
    found = tokens({"text": "", "user": {"tags": ["a", "b"], "new": False}})
    assert found == {f"metadata: user.{each}" for each in ("tags=a", "tags=b", "new=false")}
    assert len(tokens({"text": "", **{f"x{i}": 1 for i in range(5000)}})) == 1000


@pytest.mark.parametrize("missing", [None, math.nan, pd.NA, ""])
def test_missing_values_give_no_token(missing):
    assert tokens({"text": "hi", "x": missing}) == tokens("hi")


def test_metadata_stays_metadata_beside_a_text_that_is_none():
    assert tokens({"text": None, "links": 2}) == {"metadata: links=[2, 4)"}
    assert tokens({"text": math.nan, "links": 2}) == {"links"}


def test_dicts_of_texts_and_of_numbers_keep_their_meaning():
    assert tokens({"subject": "hi", "body": "you", "to": "me"}) == tokens("you hi me")
    assert tokens({"subject": "hi", "text": "you"}) == tokens("hi you")
    assert tokens({"text": 2, "email": 1, "hi": 0}) == {"text", "email"}


def test_errors_name_the_cause():
    with pytest.raises(TypeError, match=r"'body' is a str and 'links' is not.*under \"text\""):
        tokens({"body": "hi", "links": 2})
    with pytest.raises(TypeError, match=r"'sent' must be a number.*not a date"):
        tokens({"text": "hi", "sent": datetime.date(2020, 1, 1)})


def test_metadata_is_learned_and_explained_also_from_a_frame():
    rows = [{"text": "hi", "links": 9}, {"text": "hi", "links": 0}]
    spam_filter, from_frame = trained(zip(rows, ["spam", "ham"], strict=True)), SpamFilter()
    from_frame.learn_many(pd.DataFrame(rows), ["spam", "ham"])
    message = {"text": "hi", "links": 12}
    assert spam_filter.explain_one(message).features["metadata: links=[8, 16)"] > 0
    assert from_frame.score_one(message) == spam_filter.score_one(message) > 0


def test_a_report_is_known_whatever_the_order_of_its_metadata():
    spam_filter = SpamFilter()
    spam_filter.learn_one({"text": "hi", "a": 1, "b": "x"}, "spam", id=1)
    spam_filter.learn_one({"b": "x", "a": 1.0, "text": "hi"}, "spam", id=1)
    assert spam_filter.n_learned == 1
