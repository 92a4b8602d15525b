"""Text as people and spammers write it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.text.unicode import fold
from tests.spam.samples import NOTE, PITCH, tokens, trained


def test_tokens_are_words_stems_signs_number_lengths_and_pairs():
    assert tokens("Claimed £250, claimed") == {
        *("claimed", "claim…", "£", "###", ","),
        *("<start> claimed", "claimed £", "£ ###", "### ,", ", claimed", "claimed <end>"),
        *("<length 16-32>", "<length 16-23>"),
    }


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=400))
def test_ascii_tokens_match_a_regular_expression(text):
    words = [w[:24] for w in re.findall(r"[a-z]+|\d+|\S", re.sub(r"\d", "0", text.lower()))]
    words = [word.replace("0", "#") for word in words]
    expected = {*words, *(word[:5] + "…" for word in words if word[4:5].isalpha())}
    if words:
        expected |= {
            f"{a} {b}" for a, b in zip(["<start>", *words], [*words, "<end>"], strict=True)
        }
    assert {token for token in tokens(text) if not token.startswith("<length")} == expected


DISGUISES = {
    "zero-width spaces": lambda text: "\u200b".join(text),
    "joiners and soft hyphens": lambda text: "\u200d\xad\ufeff".join(text),
    "direction marks": lambda text: "\u202a\u2060".join(text),
    "control characters": lambda text: "\0".join(text),
    "variation selectors": lambda text: "\ufe0f".join(text),
    "hangul fillers": lambda text: "\u3164".join(text),
    "struck through": lambda text: "\u0336".join(text),
    "full width": lambda text: "".join(chr(ord(c) + 0xFEE0) if c > " " else "\u3000" for c in text),
    "mathematical bold": lambda text: re.sub("[a-z]", lambda c: chr(ord(c[0]) + 0x1D3B9), text),
    "circled": lambda text: re.sub("[a-z]", lambda c: chr(ord(c[0]) + 0x246F), text),
    "small capitals": lambda text: text.translate(str.maketrans("acehnorw", "ᴀᴄᴇʜɴᴏʀᴡ")),
    "cyrillic": lambda text: text.translate(str.maketrans("aceopyishCETY", "асеоруіѕһСЕТУ")),
    "greek": lambda text: text.translate(str.maketrans("ovENT", "ονΕΝΤ")),
    "upper case": str.upper,
    "odd spaces": lambda text: text.replace(" ", "\xa0 \t\u2003\u2800\r\n"),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_spam_scores_as_the_plain_text(disguise):
    spam_filter = trained([(PITCH, "spam"), (NOTE, "ham")])
    assert spam_filter.score_one(DISGUISES[disguise](PITCH)) == spam_filter.score_one(PITCH) > 5


@pytest.mark.parametrize(
    ("spam", "ham", "query"),
    [
        ("免费领取现金", "明天下午开会", "快来免费领取"),
        (
            "今すぐクリックして無料プレゼント",
            "明日の会議は三時からです",
            "限定プレゼントキャンペーン",
        ),
        ("รับเงินฟรีวันนี้", "พรุ่งนี้ประชุมบ่ายโมง", "คลิกเลยรับเงินฟรี"),
        ("무료대출상담을 받으세요", "내일 회의가 있습니다", "지금무료대출"),
        ("मुफ़्त इनाम जीतें", "कल बैठक होगी", "अभी इनाम पाएं"),
        ("اربح جائزة مجانية", "الاجتماع غدا صباحا", "لديك جائزة هنا"),
        ("Огромные скидки", "Встреча перенесена", "Всем скидка здесь"),
        ("💰💰🔥 bonus", "🙂👍 fine", "wow🔥💰"),
    ],
)
def test_evidence_is_found_in_other_scripts(spam, ham, query):
    assert trained([(spam, "spam"), (ham, "ham")]).score_one(query) > 0
    assert trained([(spam, "ham"), (ham, "spam")]).score_one(query) < 0


def test_marks_stay_with_their_letters():
    assert {"किताब", "पढ़ो"} <= tokens("किताब पढ़ो")
    assert tokens("cafe\u0301 Vie\u0323\u0302t") == tokens("café Việt") != tokens("cafe Viet")


def test_russian_and_greek_words_keep_their_own_letters():
    assert {"сор", "а", "оса", "iphone"} <= tokens("Выбрось сор, а оса улетит к iPhone")
    assert {"το", "κατι"} <= tokens("Δες ΤΟ ΚΑΤΙ άλλο")
    assert "привет" in tokens("They greeted everyone with привет")


def test_latin_letters_inside_russian_words_are_undone():
    assert tokens("Большая cкидкa нa вce тoвapы".replace("вce", "все")) == tokens(
        "Большая скидка на все товары"
    )


@given(st.text("aeIİßǅ éÅÆﬁ™½Ａ가ᄀ\u1161\u0301\u0323\u030a<\u0338", max_size=30))
def test_folding_piece_by_piece_equals_folding_the_whole(text):
    assert tokens(text) == tokens(fold(text))


def test_digits_of_any_script_count_by_their_number():
    assert tokens("call ٠١٢٣") == tokens("call 9876") != tokens("call 987")


@given(st.text(st.characters(exclude_categories=()), max_size=200))
def test_any_text_gives_printable_tokens(text):
    for token in tokens(text):
        assert token == token.strip()
        assert token.encode()
        assert min(token) >= " "
