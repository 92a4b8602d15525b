"""Starts servers for a benchmark, and reads the CPU time that they have used."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from typing import Any

import psutil

from tests.kafka.processes import wait_for


def start(stack: contextlib.ExitStack, ports: Sequence[int], *command: Any) -> psutil.Process:
    if not shutil.which(command[0]):
        raise SystemExit(f"This benchmark needs {command[0]}: apt-get install {command[0]}")
    log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), stdout=log, stderr=log))
    stack.callback(process.terminate)

    def listens(port: int) -> bool:
        if process.poll() is not None:
            log.seek(0)
            raise SystemExit(f"{command[0]} ended:\n{log.read()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(lambda: all(map(listens, ports)), command[0])
    return psutil.Process(process.pid)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(times.user + times.system for times in map(psutil.Process.cpu_times, processes))
