"""The other spam filters, each scoring a message and then learning it, from an empty model."""

import re
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator

import numpy as np
import vowpalwabbit
from river import compose, feature_extraction, naive_bayes

from streamnb import SpamFilter

Message = str | bytes

_VERDICTS = {b"S": "spam", b"H": "ham", b"U": "unsure"}
_VW_SYNTAX = str.maketrans(":| ", ";¦_")
_VW_SETTINGS = (
    "--loss_function logistic -l 0.5",
    "--loss_function logistic -l 2",
    "--loss_function logistic -l 8 --adaptive --invariant",
    "--loss_function logistic -l 2 --adaptive --invariant",
    "--loss_function hinge -l 0.5 --adaptive --invariant",
)


def as_text(message: Message) -> str:
    return message if isinstance(message, str) else message.decode("latin-1")


def river_pipeline() -> compose.Pipeline:
    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB(alpha=0.1)


def river_scores(messages: list[Message], spam: list[bool]) -> list[float]:
    words, model = river_pipeline().steps.values()
    scores = []
    for message, label in zip(messages, spam, strict=True):
        counts = words.transform_one(as_text(message))
        # Its probabilities round to 0 and 1, which would lose the ranking.
        joint = model.joint_log_likelihood(counts)
        scores.append(joint[True] - joint[False] if len(joint) == 2 else 0.0)
        model.learn_one(counts, label)
    return scores


def vw_default_scores(messages: list[Message], spam: list[bool]) -> list[float]:
    words = (re.findall(r"\w+", as_text(message).lower()) for message in messages)
    return _vw_scores("", [f"| {' '.join(found)}" for found in words], spam)


def vw_tuned_scores(messages: list[Message], spam: list[bool]) -> Iterator[list[float]]:
    """Under several settings, given the spam filter's own tokens as vectors of length one."""
    lines = [
        f"|t:{(len(tokens) + 1) ** -0.5:.5f} " + " ".join(t.translate(_VW_SYNTAX) for t in tokens)
        for tokens in map(SpamFilter().tokens_one, messages)
    ]
    for settings in _VW_SETTINGS:
        yield _vw_scores(f"-b 22 {settings}", lines, spam)


def _vw_scores(options: str, lines: list[str], spam: list[bool]) -> list[float]:
    learner = vowpalwabbit.Workspace(f"--quiet {options}")
    scores = []
    for line, label in zip(lines, spam, strict=True):
        example = learner.parse(f"{1 if label else -1} {line}")
        learner.learn(example)
        scores.append(example.get_simplelabel_prediction())  # made before the update
        learner.finish_example(example)
    learner.finish()
    return scores


def bogofilter_scores(messages: list[Message], spam: list[bool]) -> list[float]:
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        for message, label in zip(messages, spam, strict=True):
            mail = message if isinstance(message, bytes) else f"\n{message}\n".encode()
            scores.append(float(_bogofilter(folder, mail, "-TT")) if scores else 0.5)
            _bogofilter(folder, mail, "-s" if label else "-n")
    return scores


def bogofilter_bulk_seconds(mails: list[bytes], spam: list[bool]) -> float:
    """The CPU time to learn all from two mailboxes, and to score all from a third."""
    pairs = list(zip(mails, spam, strict=True))
    runs = {
        "-s": _mailbox([mail for mail, label in pairs if label]),
        "-n": _mailbox([mail for mail, label in pairs if not label]),
        "-TT": _mailbox(mails),
    }
    with tempfile.TemporaryDirectory() as folder:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        outputs = [_bogofilter(folder, mailbox, "-M", flag) for flag, mailbox in runs.items()]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if len(outputs[-1].splitlines()) != len(mails):
        raise SystemExit("bogofilter did not score every message")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class Bogofilter:
    """For a `Trial`: learns and judges whole mailboxes, with its default thresholds."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory()

    def taught(self, lesson: list[tuple[bytes, bool]]) -> Bogofilter:
        twin = Bogofilter()
        shutil.copytree(self._folder.name, twin._folder.name, dirs_exist_ok=True)
        for flag, label in (("-s", True), ("-n", False)):
            if mails := [mail for mail, spam in lesson if spam == label]:
                _bogofilter(twin._folder.name, _mailbox(mails), "-M", flag)
        return twin

    def verdicts(self, mails: list[bytes]) -> np.ndarray:
        lines = _bogofilter(self._folder.name, _mailbox(mails), "-M", "-T").splitlines()
        if len(lines) != len(mails):
            raise SystemExit("bogofilter did not judge every message")
        return np.array([_VERDICTS[line[:1]] for line in lines])


def _mailbox(mails: list[bytes]) -> bytes:
    bodies = (re.sub(rb"\AFrom .*\n", b"", mail).replace(b"\nFrom ", b"\n>From ") for mail in mails)
    return b"".join(b"From - Thu Jan  1 00:00:00 1970\n%b\n\n" % body for body in bodies)


def _bogofilter(folder: str, mail: bytes, *flags: str) -> bytes:
    if not (program := shutil.which("bogofilter")):
        raise SystemExit("This benchmark needs bogofilter: apt-get install bogofilter")
    done = subprocess.run([program, "-C", "-d", folder, *flags], input=mail, capture_output=True)
    if done.returncode not in (0, 1, 2):  # spam, ham, unsure
        raise SystemExit(f"bogofilter failed: {done.stderr.decode(errors='replace')}")
    return done.stdout
