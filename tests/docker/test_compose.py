"""The compose file and what it provisions, as far as can be checked with no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.message import Message
from tests.docker.compose import DOCKER, environment, serve_command
from tests.serving.helpers import processor

DASHBOARD = json.loads((DOCKER / "grafana/dashboards/streamnb.json").read_text())
QUERIES = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]


@pytest.fixture(scope="module")
def services():
    for command in ["docker", "compose"], ["docker-compose"]:
        version = [*command, "version"]
        if shutil.which(command[0]) and not subprocess.run(version, capture_output=True).returncode:
            config = subprocess.check_output([*command, "-f", DOCKER / "compose.yaml", "config"])
            return yaml.safe_load(config)["services"]
    pytest.skip("needs Docker Compose, though no Docker engine")


def test_ports_are_published_on_loopback_and_workers_can_be_scaled(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert not services["worker"].keys() & {"ports", "container_name"}


def test_every_file_that_it_names_exists(services):
    build = services["worker"]["build"]
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    paths = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert all(path.exists() for path in [Path(build["context"], build["dockerfile"]), *paths])


def test_the_services_find_each_other(services):
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INSIDE://{services['worker']['environment']['STREAMNB_BOOTSTRAP']}" in listeners

    (job,) = yaml.safe_load((DOCKER / "prometheus.yaml").read_text())["scrape_configs"]
    (lookup,) = job["dns_sd_configs"]
    assert lookup["names"] == ["worker"]
    assert f"STREAMNB_METRICS_PORT={lookup['port']}\n" in (DOCKER / "Dockerfile").read_text()

    sources = yaml.safe_load((DOCKER / "grafana/datasources/prometheus.yaml").read_text())
    (source,) = sources["datasources"]
    url = urlsplit(source["url"])
    assert services[url.hostname]["ports"][0]["target"] == url.port
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {source["uid"]}


def test_the_server_follows_the_workers_and_is_probed_on_its_published_port(services):
    serve, (port,) = services["serve"]["environment"], services["serve"]["ports"]
    assert services["worker"]["environment"].items() <= serve.items()
    assert serve["STREAMNB_HTTP"] == f"0.0.0.0:{port['target']}"
    assert serve["STREAMNB_METRICS_PORT"] == str(port["target"])
    (volume,) = services["serve"]["volumes"]
    assert f"--owner streamnb {volume['target']}\n" in (DOCKER / "Dockerfile").read_text()


def test_each_stack_makes_a_token_of_its_own_unless_it_is_given_one(tmp_path):
    stand_in = tmp_path / "streamnb"
    stand_in.write_text('#!/bin/sh\nprintf %s "$STREAMNB_TOKEN"')
    stand_in.chmod(0o700)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath])

    def token(stack, **shell):
        (tmp_path / stack).mkdir(exist_ok=True)
        env = environment("serve") | shell | {"PATH": path}
        return subprocess.check_output(serve_command(tmp_path / stack), env=env, text=True)

    first = token("one")
    assert len(first) >= 32
    assert token("one") == first != token("another")
    assert token("one", STREAMNB_TOKEN="mine") == "mine"


@pytest.fixture(scope="module")
def samples():
    monitor, serving = Monitor(), processor("spam")
    monitor.served, monitor.lag, monitor.snapshot_taken = serving.served, {"events": 0}, 0
    for _ in range(2):
        monitor.answered("labels", serving.predict_then_learn([Message("win", "spam")]))
    return [sample for family in monitor.registry.collect() for sample in family.samples]


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query["expr"])
def test_each_query_of_the_dashboard_asks_for_what_a_worker_exports(query, samples):
    (name,) = re.findall(r"\b(?:streamnb|process)_\w+", query["expr"])
    added_by_prometheus = {"job": "streamnb", "instance": "any"}
    series = [sample.labels | added_by_prometheus for sample in samples if sample.name == name]
    matchers = set(re.findall(r'(\w+)="(\w+)"', query["expr"]))
    used = re.findall(r"(?:by \(|\{\{)(\w+)", query["expr"] + query.get("legendFormat", ""))
    assert any(matchers <= labels.items() and labels.keys() >= set(used) for labels in series)
