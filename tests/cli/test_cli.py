"""What all commands have in common."""

import json
import subprocess
import sys

import pytest

import streamnb
from streamnb.consumers.cli import main
from streamnb.consumers.cli.app import COMMANDS
from tests.kafka.processes import only_error, run_command


def test_version():
    assert run_command("--version").stdout == f"streamnb {streamnb.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([command, "--help"])
    assert stopped.value.code == 0
    assert "STREAMNB_" in capsys.readouterr().out


def test_help_needs_no_heavy_import():
    code = "import sys, streamnb.consumers.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "river", "kafka", "matplotlib"}.intersection(loaded)


def test_an_option_comes_from_the_environment_unless_it_is_given(tmp_path):
    (tmp_path / "data.csv").write_text("text,label\nwin cash,a\nteam lunch,b\n")
    arguments = tmp_path / "data.csv", "-o", tmp_path / "model", "--json", "--alpha", 2
    result = run_command(
        "train", *arguments, env={"STREAMNB_ALPHA": "3", "STREAMNB_MIN_COUNT": "4"}
    )
    assert json.loads(result.stdout)["settings"] == {"alpha": 2, "min_count": 4, "prior": "learned"}


def test_a_users_error_is_one_line_without_control_codes(tmp_path):
    result = run_command("inspect", tmp_path / "no\n\x1b[2Jmodel")
    assert only_error(result).endswith(r"no\n\x1b[2Jmodel: No such file or directory")
