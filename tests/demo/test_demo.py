import re

import pytest

from tests.corpora import corpus_path
from tests.kafka.processes import only_error, run_command

pytestmark = pytest.mark.slow

ACT = re.compile(r"accuracy +([\d.]+)% on ([\d,]+) labels, alpha=(\S+) min_count=(\d+)")


@pytest.mark.parametrize(
    ("model", "origin", "count", "least_effect"),
    [
        (None, "synthetic", 30_000, 15),
        ("multinomial", "from sms.tsv", 5574, 3),
        ("spam", "from sms.tsv", 5574, 1),  # alpha does not smooth its adjustments
    ],
)
def test_each_change_of_a_setting_shows_in_the_accuracy(model, origin, count, least_effect):
    data = ["--data", corpus_path("sms.tsv"), "--model", model] if model else []
    result = run_command("demo", "--seconds", 0, *data)
    assert (result.returncode, result.stderr) == (0, "")
    assert origin in result.stdout
    assert "\x1b" not in result.stdout
    accuracies, labels, alphas, min_counts = zip(*ACT.findall(result.stdout), strict=True)
    _, smoothed, light, pruned, restored, tuned = map(float, accuracies)
    assert min(light, restored, tuned) - max(smoothed, pruned) > least_effect
    assert (alphas[1:3], min_counts[3:5]) == (("500", "0.3"), (str(count // 20), "2"))
    assert sum(int(each.replace(",", "")) for each in labels) == count - 1


def test_on_a_terminal_a_table_is_drawn_with_a_chart(tmp_path):
    rows = (f"{row % 7 + 3 * (row % 2)},{'ab'[row % 2]}" for row in range(200))
    (tmp_path / "table.csv").write_text("\n".join(["size,label", *rows]))
    terminal = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm", "PYTHONUTF8": "1"}
    result = run_command("demo", "--seconds", 0, "--data", tmp_path / "table.csv", env=terminal)
    assert result.returncode == 0, result.stderr
    assert all(part in result.stdout for part in ["mixed model", "█", "200 learned"])


def test_too_small_a_file_is_refused(tmp_path):
    (tmp_path / "few.csv").write_text("text,label\nwin cash,a\nteam lunch,b\n")
    assert "found 2" in only_error(run_command("demo", "--data", tmp_path / "few.csv"))
