"""What all commands have in common."""

import json
import signal
import subprocess
import sys

import pytest

import streamnb
from streamnb.consumers.cli import main
from streamnb.consumers.cli.app import COMMANDS
from tests.kafka.processes import COMMAND, only_error, run_command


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


def test_kubernetes_service_links_are_not_options(cli, monkeypatch):
    monkeypatch.setenv("STREAMNB_METRICS_PORT", "tcp://10.0.0.1:9464")
    monkeypatch.setenv("STREAMNB_PARTITIONS", "udp://[fd00::1]:53")
    monkeypatch.setenv("STREAMNB_CLASSES", "a,,b")
    outcome = cli("run --name links")
    assert (outcome.status, "--classes takes labels" in outcome.err) == (1, True)


@pytest.mark.parametrize(
    "line",
    [
        "predict model.snb - -o out/file",
        pytest.param("train - -o out/file", marks=pytest.mark.slow),
        pytest.param("evaluate - --report out/file", marks=pytest.mark.slow),
    ],
)
def test_sigterm_leaves_no_temporary_file(cli, tmp_path, line):
    cli("train texts.csv -o model.snb")
    (folder := tmp_path / "out").mkdir()
    with subprocess.Popen([*COMMAND, *line.split()], stdin=subprocess.PIPE, bufsize=0) as command:
        command.stdin.write(b"text,label\n")
        while not any(folder.iterdir()):
            command.stdin.write(b"win cash now,a\nsee you at lunch,b\n" * 1000)
        command.terminate()
        assert command.wait(60) == -signal.SIGTERM
    assert list(folder.iterdir()) == []
