"""The filter's verdict in SpamAssassin's terms: a score, a test's name, headers and a report."""

import math
from typing import Any, NamedTuple

import streamnb
from streamnb.consumers.records.predictions import feature_name
from streamnb.consumers.records.results import Results

REQUIRED = 5.0
LOWEST, HIGHEST = -20.0, 50.0
_LONGEST_TOKEN = 60  # escaped, it still fits on a line of a header


def score(log_odds: float, threshold: float, is_spam: bool) -> float:
    """A point for each unit of log-odds, with `REQUIRED` at the threshold.

    Clients compare the printed score themselves, so only spam may reach `REQUIRED`.
    """
    points = round(REQUIRED + log_odds - _log_ratio(threshold, 1 - threshold), 1)
    least, most = (REQUIRED, HIGHEST) if is_spam else (LOWEST, REQUIRED - 0.1)
    return min(max(points, least), most) + 0.0  # never -0.0


def _log_ratio(a: float, b: float) -> float:
    return math.log(a or math.ulp(0)) - math.log(b or math.ulp(0))


class Judgement(NamedTuple):
    verdict: str
    probability: float
    score: float
    explanation: Any = None

    @classmethod
    def of(cls, results: Results, threshold: float) -> Judgement:
        chances = dict(zip(results.classes, results.probabilities[0].tolist(), strict=True))
        spam, ham = chances.get("spam", 0.5), chances.get("ham", 0.5)
        verdict = results.verdicts[0]
        points = score(_log_ratio(spam, ham), threshold, verdict == "spam")
        return cls(verdict, spam, points, *results.explanations)

    @property
    def is_spam(self) -> bool:
        return self.verdict == "spam"

    @property
    def symbol(self) -> str:
        return f"STREAMNB_{self.verdict.upper()}"

    def header_lines(self) -> list[str]:
        """spamass-milter copies only headers that it knows, so the probability is in the status.
        It takes any X-Spam-Flag to mean spam."""
        answer = "Yes" if self.is_spam else "No"
        return [
            *(["X-Spam-Flag: YES"] if self.is_spam else []),
            f"X-Spam-Level: {'*' * int(self.score)}",
            f"X-Spam-Status: {answer}, score={self.score:.1f} required={REQUIRED}"
            f" tests={self.symbol}",
            f"\tprobability={self.probability!r}",
            # Last, since a mail that starts with white space continues the header above it.
            f"X-Spam-Checker-Version: streamnb {streamnb.__version__}",
        ]

    def report(self) -> str:
        """In printable ASCII, because Exim puts it into a header."""
        lines = [
            f"streamnb: verdict={self.verdict} score={self.score:.1f} required={REQUIRED}",
            f"probability={self.probability!r}",
        ]
        if self.explanation:
            sign = 1 if self.explanation.label == "spam" else -1
            for token, share in self.explanation.features.items():
                name = feature_name(token)[:_LONGEST_TOKEN].replace("…", "...")
                lines.append(f"{sign * share:+6.2f} {name.encode('unicode_escape').decode()}")
        return "\n".join(lines) + "\n"
