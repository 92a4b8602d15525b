"""The `streamnb` command as a child process, and waiting for things to happen."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "streamnb.consumers"]
# Only ever used up by a failing test, so it can be generous to a loaded machine.
TIMEOUT = 120


def wait_for(condition, what, timeout=TIMEOUT, pause=0.05):
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(pause)
    return result


def run_command(*arguments, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        env=os.environ | (env or {}),
        **options,
    )


def only_error(result):
    """The one line that a failed command ends with."""
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    return line


class WorkerProcess:
    def __init__(self, arguments, log_path, env=None, command="run", **options):
        self.log_path = log_path
        with log_path.open("w") as log:
            self._process = subprocess.Popen(
                [*COMMAND, command, *map(str, arguments)],
                stderr=log,
                env=os.environ | (env or {}),
                **options,
            )
        self.pid = self._process.pid

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def is_running(self):
        return self._process.poll() is None

    def wait_for_log(self, text, count=1):
        def logged():
            running = self.is_running
            found = self.log.count(text) >= count
            assert found or running, f"the worker ended without logging {text!r}:\n{self.log}"
            return found

        wait_for(logged, repr(text))
        return self

    def wait_until_ready(self):
        return self.wait_for_log("Ready")

    def wait_until_assigned(self):
        return self.wait_for_log("Partitions: ")

    def _get(self, path):
        port = re.search(r"Metrics at http://127.0.0.1:(\d+)", self.log)[1]
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", int(port))) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def probe(self, path):
        return self._get(path)[0]

    def metrics(self):
        lines = (line for line in self._get("/metrics")[1].splitlines() if line[0] != "#")
        return {name: float(value) for name, value in map(str.split, lines)}

    def megabytes(self, measure="VmRSS"):
        """Its resident memory, or with "VmHWM" the most that there has been."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{measure}:\s*(\d+)", status)[1]) / 1000

    def signal(self, number):
        self._process.send_signal(number)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self._process.wait(TIMEOUT) == 0, self.log
        assert "Traceback" not in self.log

    def kill(self):
        self._process.kill()
        self._process.wait()

    def error(self):
        """Wait for the worker to stop by itself, and return the line that says why."""
        code = self._process.wait(TIMEOUT)
        return only_error(subprocess.CompletedProcess([], code, "", self.log))
