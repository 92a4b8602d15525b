"""Nothing put around the pitch pushes it out of view."""

import pytest

from streamnb import SpamFilter
from tests.spam.samples import NOTE, PITCH, corpus, html, mail, multipart, prose, tokens, trained

IMAGE = mail(bytes(3_000_000), "image/png", encoding="base64")
PADDINGS = {
    "white space": lambda text: " \n" * 2_000_000 + text,
    "white space on both sides": lambda text: " " * 200_000 + text + "\n" * 200_000,
    "invisible characters": lambda text: "\u200b\xa0" * 500_000 + text,
    "one long word": lambda text: "x" * 1_000_000 + " " + text,
    "a repeated sentence": lambda text: "The weather is mild today. " * 50_000 + text,
    "prose in front": lambda text: f"{prose(30_000)} {text}",
    "prose behind": lambda text: f"{text} {prose(30_000)}",
    "prose on both sides": lambda text: f"{prose(2000)} {text} {prose(2000, seed=1)}",
    "one long header": lambda text: mail(text, headers=f"To: {prose(30_000)}\n"),
    "a long subject": lambda text: mail(text, headers=f"Subject: {prose(30_000)}\n"),
    "many headers": lambda text: mail(text, headers="Received: from a by b\n" * 100_000),
    "hidden HTML": lambda text: html(f'<div style="display:none">{NOTE * 20_000}</div>{text}'),
    "HTML comments": lambda text: html(f"<!-- {NOTE * 20_000} --><p>{text}"),
    "empty markup": lambda text: html("<p>&nbsp;</p>" * 100_000 + text),
    "many links": lambda text: html(
        "".join(f"<a href=http://{w}></a>" for w in prose(9000).split()) + text
    ),
    "a harmless plain part": lambda text: multipart(mail(prose(20_000)), html(text)),
    "large attachments": lambda text: multipart(IMAGE, mail(text, encoding="base64"), IMAGE),
    "a huge base64 text": lambda text: mail(" " * 20_000_001 + text, encoding="base64"),
}


@pytest.mark.parametrize("padding", PADDINGS)
def test_the_pitch_is_found(padding):
    spam_filter = trained()
    assert spam_filter.predict_proba_one(PADDINGS[padding](PITCH))["spam"] > 0.9
    assert spam_filter.score_one(PADDINGS[padding](NOTE)) <= 0


def test_white_space_changes_nothing():
    assert tokens(" " * 100_000 + PITCH.replace(" ", "\n" * 1000)) == tokens(PITCH)


def test_real_spam_is_found_behind_real_good_messages():
    messages, labels = corpus("sms")
    spam_filter = trained(zip(messages[:4000], labels, strict=False))
    rest = list(zip(messages[4000:], labels[4000:], strict=True))
    padding = " ".join(text for text, label in rest[:100] if label == "ham")
    caught = {"ham": [], "spam": []}
    for text, label in rest[100:]:
        caught[label].append(spam_filter.predict_one(f"{padding} {text}") == "spam")
    assert sum(caught["spam"]) > 0.6 * len(caught["spam"])
    assert sum(caught["ham"]) < 0.005 * len(caught["ham"])


def test_a_passage_that_decides_is_what_the_explanation_shows():
    spam_filter, padded = trained(), f"{NOTE} {prose(2000)} {PITCH}"
    explanation = spam_filter.explain_one(padded)
    assert explanation.score == pytest.approx(spam_filter.score_one(padded))
    assert explanation.features["<the rest of the text>"] < 0
    assert "meeting" not in explanation.features


def test_one_message_cannot_flood_the_vocabulary():
    spam_filter = SpamFilter()
    spam_filter.learn_one(prose(200_000), "spam")
    assert 20_000 < spam_filter.n_features < 35_000
