import collections
import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb import BernoulliNB, ComplementNB, MultinomialNB, Tokenizer
from streamnb.text.unicode import Role, fold, role_of
from tests.unicode import every_character, mixed_texts

words = Tokenizer().transform_one

AWKWARD = "aZ_9 \0.\nßİΣςé\u0301\u200b\u200d\ufe0f现の한\u1161ｶﾞﬁ™😀\ud800कि"
texts = st.text(st.characters(exclude_categories=()) | st.sampled_from(AWKWARD), max_size=30)


def plain_words(text):
    """The tokenizer's rules, spelled out slowly."""
    spaced = " "
    for character in fold(text):
        role = role_of(character)
        if role == Role.LETTER or (role == Role.MARK and spaced[-1] != " "):
            spaced += character
        elif role != Role.INVISIBLE:
            spaced += f" {character} " if role == Role.WORD else " "
    return collections.Counter(filter(None, spaced.split(" ")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("WIN a prize, win £100!", {"win": 2, "a": 1, "prize": 1, "100": 1}),
        ("Café CAFE\u0301", {"café": 2}),
        ("ΟΔΟΣ οδος Привет", {"οδοσ": 2, "привет": 1}),
        ("नमस्ते दुनिया", {"नमस्ते": 1, "दुनिया": 1}),
        ("مَرحبا שלום", {"مَرحبا": 1, "שלום": 1}),
        (unicodedata.normalize("NFD", "안녕 안녕"), {"안녕": 2}),
        ("免费iPhone", {"免": 1, "费": 1, "iphone": 1}),
        ("ﬁn fi\u00adn ❤\ufe0f", {"fin": 2}),
        ("", {}),
        ("ok " + "x" * 2000, {"ok": 1}),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


def test_each_ascii_character_follows_the_rules():
    for character in map(chr, range(128)):
        assert words(f"a{character}b") == plain_words(f"a{character}b")


@settings(max_examples=1500)
@given(texts)
def test_any_text_follows_the_rules(text):
    assert words(text) == plain_words(text)


@given(st.lists(st.text("abAB1_ .\0", max_size=20), max_size=40), st.integers(1, 30))
def test_long_ascii_matches_a_regular_expression(parts, repeats):
    text = " ".join(parts * repeats)
    assert words(text) == collections.Counter(re.findall(r"\w+", text.lower()))


@pytest.mark.parametrize("model", [MultinomialNB, BernoulliNB, ComplementNB])
@given(messages=st.lists(texts, min_size=1, max_size=12))
def test_raw_text_is_the_tokenizers_dict(model, messages):
    labels = [i % 2 for i in range(len(messages))]
    raw = model().score_then_learn(messages, labels)
    assert raw.tolist() == model().score_then_learn(map(words, messages), labels).tolist()


def test_a_flood_of_combining_marks_is_read():
    assert words("hi a" + "\u0301\u0316" * 300_000 + " there") == {"hi": 1, "there": 1}


def test_a_run_of_marks_is_cut_even_where_one_folds_to_a_letter(monkeypatch):
    words("\u0301\u0316\u0345")
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda *args: lengths.append(len(args[1])) or normalize(*args)
    )
    words("\u0301\u0316\u0345" * 1000)
    assert max(lengths) == 30


def test_text_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="characters long"):
        MultinomialNB().learn_many(["fine", "a" * (2**26 + 1)], ["x", "y"])


def test_text_from_a_field():
    tokenizer = Tokenizer(on="body")
    assert tokenizer.transform_one({"body": "Hi hi", "size": 3}) == {"hi": 2}
    assert tokenizer.transform_one({"size": 3}) == {}
    with pytest.raises(TypeError, match="'body' must be text"):
        tokenizer.transform_one({"body": 3})


def test_mixed_scripts_follow_the_rules():
    for text in mixed_texts(1500, 1):
        assert words(text) == plain_words(text)


def test_a_long_text_is_folded_in_pieces_as_it_would_be_whole():
    for shift in range(9):
        text = " " * (2**10 - 1 - shift) + "ab\u1112\u1161\u11abe\u0301ﬁ end"
        assert words(text) == {"ab한éfi": 1, "end": 1}


@pytest.mark.slow
def test_every_character_follows_the_rules():
    for text in every_character("a{}b"):
        assert words(text) == plain_words(text)
