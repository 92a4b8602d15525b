"""No text, in any mix of scripts, stops the filter or leaves a batch half learned."""

import base64
import math
import pickle

import pytest

from streamnb.spam import lookalikes
from tests.spam.samples import tokens, trained
from tests.unicode import every_character, mixed_texts


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Բարև, ես երեկ գնեցի նոր iPhone։", "iphone"),
        ("Καλημέρα, αγόρασες το καινούργιο iPad\u037e", "ipad"),
        ("Привет, сколько стоит новый Mac\u0482", "mac"),
    ],
)
def test_a_latin_word_before_a_foreign_sign(text, word):
    assert word in tokens(text)


@pytest.mark.parametrize("context", ["mostly latin words ", "почти всё по-русски "])
def test_each_foreign_character_beside_latin_and_foreign_letters(context):
    spam_filter = trained()
    for character in map(chr, lookalikes.FOREIGN):
        for pattern in ("ab{}", "{}ab", "a{}b", "жж{}", "1{}a", "a" * 79 + "{}"):
            assert math.isfinite(spam_filter.score_one(context * 9 + pattern.format(character)))


def test_mixed_scripts_as_text_and_as_mail():
    spam_filter = trained()
    for text in mixed_texts(1500, 2):
        raw = text.encode(errors="surrogatepass")
        word = b"=?utf-8?B?%b?=" % base64.b64encode(raw)
        mail = b"From: %b\nSubject: %b\nContent-Type: text/html\n\n<p>%b" % (raw, word, raw)
        for message in (text, mail):
            spam_filter.learn_one(message, "spam")
            assert math.isfinite(spam_filter.explain_one(message).score)
            spam_filter.unlearn_one(message, "spam")
    assert spam_filter.n_features == trained().n_features


@pytest.mark.slow
def test_every_character_as_text_and_as_mail():
    spam_filter = trained()
    for text in every_character("жжж a{}"):
        mail = b"Subject: hi\n\n" + text.encode(errors="surrogatepass")
        assert all(map(math.isfinite, spam_filter.score_many([text, mail]).ravel()))


@pytest.mark.parametrize("bad", ["wоrd", "Subject: wоrd\n\nhi".encode(), {"body": "wоrd"}])
@pytest.mark.parametrize("method", ["learn_many", "score_then_learn", "score_then_learn_verdicts"])
def test_a_message_that_cannot_be_read_refuses_its_whole_batch(monkeypatch, method, bad):
    def broken(*_):
        raise IndexError

    spam_filter = trained()
    before = pickle.dumps(spam_filter)
    monkeypatch.setattr(lookalikes, "unmask", broken)
    with pytest.raises(IndexError):
        getattr(spam_filter, method)(["fine", bad], ["ham", "spam"], ids=[1, 2])
    assert pickle.dumps(spam_filter) == before
