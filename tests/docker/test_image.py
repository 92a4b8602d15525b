"""The Dockerfile's own commands, run outside a container."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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


def test_the_images_commands_install_start_probe_and_stop_a_worker(tmp_path):
    try:
        broker = Broker()
    except BrokerUnavailable as reason:
        pytest.skip(str(reason))
    build, final = stages()
    source, prefix, log = tmp_path / "src", tmp_path / "opt", tmp_path / "worker.log"
    source.mkdir()
    install(build, source, prefix)
    shutil.rmtree(source)

    compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())
    settings = [rest.split("=", 1) for keyword, rest in final if keyword == "ENV"]
    env = {name: os.path.expandvars(v.replace(PREFIX, str(prefix))) for name, v in settings}
    for name, value in compose["services"]["worker"]["environment"].items():
        env[name] = value.rpartition(":-")[2].rstrip("}")  # the default of ${NAME:-default}
    env["STREAMNB_BOOTSTRAP"] = broker.address
    env["STREAMNB_METRICS_HOST"], env["STREAMNB_METRICS_PORT"] = "127.0.0.1", str(*free_ports(1))
    image = dict(final)
    start = json.loads(image["ENTRYPOINT"]) + json.loads(image["CMD"])
    probe = json.loads(image["HEALTHCHECK"].partition(" CMD ")[2])

    def healthy():
        return not subprocess.run(probe, env=env, capture_output=True).returncode

    with broker, log.open("w") as stderr:
        worker = subprocess.Popen(start, env=env, cwd=tmp_path, stderr=stderr)
        try:
            wait_for(lambda: "Ready" in log.read_text() or worker.poll() is not None, "the worker")
            assert healthy(), log.read_text()
            worker.terminate()
            assert worker.wait(TIMEOUT) == 0
        finally:
            worker.kill()
    assert not healthy()
    assert all("message" in json.loads(line) for line in log.read_text().splitlines())
