"""The Dockerfile's own commands, run outside a container."""

import http.client
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.docker.compose import environment, serve_command
from tests.kafka.broker import Broker, BrokerUnavailable, free_ports
from tests.kafka.processes import TIMEOUT, wait_for

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PREFIX = "/opt/streamnb"


def stages():
    """For each stage, its instructions as (keyword, the rest)."""
    found = []
    for line in (ROOT / "docker/Dockerfile").read_text().splitlines():
        if line.startswith("FROM "):
            found.append([])
        elif line and not line.startswith("#"):
            found[-1].append(tuple(line.split(" ", 1)))
    return found


def install(instructions, work, prefix):
    context = (ROOT / "docker/Dockerfile.dockerignore").read_text().split()
    left_out = shutil.ignore_patterns(*(p.removeprefix("**/") for p in context if "**/" in p))
    for keyword, rest in instructions:
        if keyword == "COPY":
            *sources, target = rest.split()
            for source in sources:
                assert f"!{source}" in context
                if (ROOT / source).is_dir():
                    shutil.copytree(ROOT / source, work / target, ignore=left_out)
                else:
                    shutil.copy(ROOT / source, work / target)
        elif keyword == "RUN" and PREFIX in rest:  # the others install the system's compiler
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            command, env = rest.replace(PREFIX, str(prefix)), os.environ | {"PATH": path}
            subprocess.run(command, shell=True, check=True, cwd=work, env=env)


def test_the_image_does_not_run_as_root():
    assert int(dict(stages()[-1])["USER"]) > 0


def answer(port, path, token=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse().status


def test_the_images_commands_install_start_probe_and_stop_a_worker_and_a_server(
    tmp_path, quick_compiler, monkeypatch
):
    monkeypatch.setenv("CC", quick_compiler)
    try:
        broker = Broker()
    except BrokerUnavailable as reason:
        pytest.skip(str(reason))
    build, final = stages()
    source, prefix = tmp_path / "src", tmp_path / "opt"
    source.mkdir()
    install(build, source, prefix)
    shutil.rmtree(source)

    image = dict(final)
    settings = [rest.split("=", 1) for keyword, rest in final if keyword == "ENV"]
    base = {name: os.path.expandvars(v.replace(PREFIX, str(prefix))) for name, v in settings}
    probe = json.loads(image["HEALTHCHECK"].partition(" CMD ")[2])

    @contextmanager
    def running(service, command, port):
        env, log = base | environment(service), tmp_path / f"{service}.log"
        env["STREAMNB_BOOTSTRAP"], env["STREAMNB_HTTP"] = broker.address, f"127.0.0.1:{port}"
        env["STREAMNB_METRICS_HOST"], env["STREAMNB_METRICS_PORT"] = "127.0.0.1", str(port)

        def healthy():
            return not subprocess.run(probe, env=env, capture_output=True).returncode

        with log.open("w") as stderr:
            process = subprocess.Popen(command, env=env, cwd=tmp_path, stderr=stderr)
        try:
            wait_for(lambda: "Ready" in log.read_text() or process.poll() is not None, service)
            assert healthy(), log.read_text()
            yield
            process.terminate()
            assert process.wait(TIMEOUT) == 0
        finally:
            process.kill()
        assert not healthy()
        assert all("message" in json.loads(line) for line in log.read_text().splitlines())

    worker = json.loads(image["ENTRYPOINT"]) + json.loads(image["CMD"])
    metrics_port, port = free_ports(2)
    with (
        broker,
        running("worker", worker, metrics_port),
        running("serve", serve_command(tmp_path), port),
    ):
        assert answer(port, "/status") == 401
        assert answer(port, "/status", (tmp_path / "token").read_text().strip()) == 200
        for installed in "/", "/console.js", "/console.css", "/report.css", "/openapi.json":
            assert answer(port, installed) == 200
