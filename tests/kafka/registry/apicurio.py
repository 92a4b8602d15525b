"""A real schema registry on loopback: Apicurio, from Maven Central, with Confluent's API."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.kafka.broker import START_TIMEOUT, free_ports, from_maven
from tests.kafka.processes import wait_for

POM = Path(__file__).with_name("pom.xml")


def resolve_runner():
    return next(from_maven("registry", POM, "unpack-dependencies").rglob("*-runner.jar"))


class Apicurio:
    """It keeps its schemas in memory, for as long as the `with` block lasts."""

    def __enter__(self):
        (port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        java = ["java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        java += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        java += ["-jar", resolve_runner()]
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-registry-"))
        log = self._folder / "registry.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(java, stdout=output, stderr=output, cwd=self._folder)

        def started():
            assert self._process.poll() is None, log.read_text()[-3000:]
            return "Installed features" in log.read_text()

        try:
            wait_for(started, "the registry", START_TIMEOUT)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)
