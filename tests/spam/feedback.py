"""What users and spammers do to a filter, made from a corpus of mail, for tests and benchmarks."""

import copy
import email
import email.utils
import html
import itertools
import random
import re
import string
from typing import NamedTuple

import numpy as np

from streamnb import SpamFilter
from streamnb.spam.mail import Mail


def arrival(mail):
    """When the last server received it, or failing that the date that it claims."""
    head = email.message_from_bytes(mail.partition(b"\n\n")[0])
    stamps = [str(hop).rpartition(";")[2] for hop in head.get_all("received", [])]
    for stamp in [*stamps, str(head["date"])]:
        if (parsed := email.utils.parsedate_tz(stamp)) and 1990 < parsed[0] < 2030:
            return email.utils.mktime_tz(parsed)
    return 0


def by_date(mails, labels):
    pairs = sorted(zip(mails, labels, strict=True), key=lambda pair: arrival(pair[0]))
    return [mail for mail, _ in pairs], [label for _, label in pairs]


def text_of(mail):
    read = Mail(mail)
    return "\n".join(read.texts["subject" in read.fields :])


def rewritten(mail, change):
    """The same mail with `change(text, is_html)` applied to each part that is text."""
    message = email.message_from_bytes(mail)
    for part in message.walk():
        if part.get_content_maintype() == "text":
            text = part.get_payload(decode=True).decode("latin-1")
            del part["content-transfer-encoding"]
            changed = change(text, part.get_content_subtype() == "html").encode("latin-1", "ignore")
            part.set_payload(changed.decode("ascii", "surrogateescape"))
    return message.as_bytes(policy=message.policy.clone(max_line_length=None))


def with_body(mail, text):
    """The mail's headers over another text."""
    head = mail.replace(b"\r\n", b"\n").partition(b"\n\n")[0]
    head = re.sub(rb"(?im)\ncontent-(type|transfer-encoding):.*(\n[ \t].*)*", b"", head)
    return head + b"\nContent-Type: text/plain; charset=utf-8\n\n" + text.encode(errors="replace")


def readdressed(mail, number):
    head, gap, body = mail.replace(b"\r\n", b"\n").partition(b"\n\n")
    head = re.sub(rb"(?im)\n(to|message-id):.*(\n[ \t].*)*", b"", head)
    name = "".join(random.Random(number).choices(string.ascii_lowercase, k=8)).encode()
    return head + b"\nTo: %b@example.org\nMessage-ID: <%b@example.net>" % (name, name) + gap + body


def quoted(text):
    return "".join(f"> {line}\n" for line in text.splitlines())


class Feedback:
    """About two thirds of a corpus are `learned`, and the later `ham` and `spam` are judged.

    Each seed picks other messages. A lesson is a list of (mail, whether it is spam).
    """

    def __init__(self, mails, labels):
        pairs = list(zip(mails, labels, strict=True))
        cut = len(pairs) * 2 // 3 // 1000 * 1000
        self.learned = pairs[:cut]
        self.ham = [mail for mail, spam in pairs[cut:] if not spam]
        self.spam = [mail for mail, spam in pairs[cut:] if spam]

    def learned_as(self, label):
        return [mail for mail, spam in self.learned if spam == label]

    def copies(self, label, size, n_copies, seed):
        """Of a mail that is mostly text and about that many bytes, each to another recipient."""
        nearest = sorted(self.learned_as(label), key=lambda mail: abs(len(mail) - size))
        wordy = (mail for mail in nearest if len(text_of(mail).split()) > len(mail) / 15)
        chosen = next(itertools.islice(wordy, seed, None))
        return [readdressed(chosen, number) for number in range(n_copies)]

    def campaign(self, seed):
        return [(mail, True) for mail in self.copies(True, 28_000, 500, seed)]

    def newsletter(self, seed):
        return [(mail, False) for mail in self.copies(False, 15_000, 500, seed)]

    def good_mail_as_spam(self, seed):
        return [(mail, True) for mail in self.copies(False, 15_000, 100, seed)]

    def gibberish(self, seed):
        rng, lesson = random.Random(seed), []
        for mail in rng.sample(self.learned_as(True), 50):
            letters = "".join(rng.choices(string.ascii_lowercase, k=7000 * 7))
            words = " ".join(re.findall(".{7}", letters))
            lesson.append((with_body(mail, f"{text_of(mail)}\n{words}"), True))
        return lesson

    def wrong_labels(self, share, seed):
        """In place of `learned`."""
        rng = random.Random(seed)
        return [(mail, spam ^ (rng.random() < share)) for mail, spam in self.learned]

    def lopsided(self, n_ham, seed, n_spam=1075):
        """In place of `learned`: a Junk folder, and a few good mails."""
        rng = random.Random(seed)
        lesson = [(mail, True) for mail in self.learned_as(True)[-n_spam:]]
        lesson += [(mail, False) for mail in rng.sample(self.learned_as(False), n_ham)]
        return rng.sample(lesson, len(lesson)) if seed % 2 else lesson

    def all_quoted(self, mails):
        return [with_body(mail, quoted(text_of(mail))) for mail in mails]

    def replies(self, seed, n_words=30, size=500):
        """Good mail that says a few words of its own, above or below a quoted spam."""
        rng, replies = random.Random(seed), []
        for mail in rng.sample(self.ham, size):
            own = " ".join(own_words(mail)[:n_words])
            quote = quoted(text_of(rng.choice(self.spam)))
            replies.append(with_body(mail, "\n\n".join(rng.sample([own, quote], 2))))
        return replies

    def padded(self, mails, n_words, seed):
        """Each with that many words of good mail before its text, after it, or on both sides."""
        rng = random.Random(seed)
        words = [word for mail in rng.sample(self.ham, 300) for word in own_words(mail)]

        def pad(mail):
            start = rng.randrange(len(words) - n_words)
            cut = start + rng.choice([0, n_words // 2, n_words])
            ends = " ".join(words[start:cut]), " ".join(words[cut : start + n_words])
            return rewritten(
                mail,
                lambda text, markup: f"\n{text}\n".join(map(html.escape if markup else str, ends)),
            )

        return [pad(mail) for mail in mails]


def own_words(mail):
    lines = text_of(mail).splitlines()
    return [word for line in lines if not line.lstrip().startswith(">") for word in line.split()]


class Ours:
    """`SpamFilter` with the two methods that a trial asks of any filter."""

    def __init__(self, model=None):
        self.model = model or SpamFilter()

    def taught(self, lesson):
        """A copy that has learned the lesson too."""
        model = copy.deepcopy(self.model)
        model.learn_many(*zip(*lesson, strict=True))
        return Ours(model)

    def verdicts(self, mails):
        return np.array(self.model.score_many_verdicts(mails)[1])


class Rates(NamedTuple):
    """In percent."""

    caught: float  # spam with the verdict spam
    lost: float  # ham with the verdict spam
    unsure: float  # ham with the verdict unsure


class Trial:
    """Puts an empty filter through the cases."""

    def __init__(self, feedback, empty):
        self.feedback, self.empty = feedback, empty
        self.trained = empty.taught(feedback.learned)
        self.clean = self.rates(self.trained)
        some = random.Random(0).sample(feedback.spam, min(len(feedback.spam), 500))
        self.caught = list(itertools.compress(some, self.trained.verdicts(some) == "spam"))

    def rates(self, judge):
        ham, spam = judge.verdicts(self.feedback.ham), judge.verdicts(self.feedback.spam)
        return Rates(
            *(100 * np.mean(hits) for hits in (spam == "spam", ham == "spam", ham == "unsure"))
        )

    def after(self, lesson):
        return self.rates(self.trained.taught(lesson))

    def instead(self, lesson):
        return self.rates(self.empty.taught(lesson))

    def percent(self, verdict, mails):
        return 100 * np.mean(self.trained.verdicts(mails) == verdict)
