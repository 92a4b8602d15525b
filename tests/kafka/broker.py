"""A real Apache Kafka broker on loopback, from the jars on Maven Central.

`python -m tests.kafka.broker` runs one on KAFKA_PORT (default 9092) until interrupted.
"""

import base64
import contextlib
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
LOGGING = Path(__file__).with_name("log4j2.properties")
START_TIMEOUT = 180


class BrokerUnavailable(Exception):
    """This machine lacks something that the broker needs."""


def require(program, package):
    if not shutil.which(program):
        raise BrokerUnavailable(f"Apache Kafka needs {package}, and `{program}` is not on PATH")


def resolve_jars():
    """The folder of the broker's jars, downloaded once for each version of the POM."""
    require("java", "Java 17 or later")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not jars.exists():
        require("mvn", "Maven to be downloaded")
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            pom = shutil.copy(POM, scratch)
            copy = ["dependency:copy-dependencies", f"-DoutputDirectory={scratch}/jars"]
            subprocess.run(["mvn", "-B", "-q", "-f", pom, *copy], check=True, stdout=sys.stderr)
            if not jars.exists():  # another run may have been quicker
                Path(scratch, "jars").rename(jars)
    return jars


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


class Broker:
    """One node that is broker and controller. Its data is removed on leaving the `with` block.

    `listeners` maps the names of further listeners to their security protocols, and `ports`
    then holds the port of each.
    """

    def __init__(self, port=None, properties=None, listeners=None):
        self._java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", f"{resolve_jars()}/*"]
        self._java.append(f"-Dlog4j2.configurationFile={LOGGING}")
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = dict(zip(protocols, free_ports(len(protocols)), strict=True))
        if port:
            self.ports["PLAINTEXT"] = port
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self._properties = self._defaults(protocols) | (properties or {})
        self._process = None

    def _defaults(self, protocols):
        listeners = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{self.ports['CONTROLLER']}",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            # Short enough for tests to see a session expire, a log compacted, a restart accepted.
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 500,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-kafka-"))
        self._config = self._folder / "server.properties"
        properties = self._properties | {"log.dirs": self._folder / "data"}
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).rstrip(b"=").decode()
        storage = ["kafka.tools.StorageTool", "format", "--standalone", "-c", self._config]
        try:
            subprocess.run(
                [*self._java, *storage, f"--cluster-id={cluster_id}"],
                check=True,
                stdout=subprocess.DEVNULL,
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        """Start on the data that is there, and return once clients are served."""
        log = self._folder / "broker.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._config], stdout=output, stderr=output
            )
        deadline = time.monotonic() + START_TIMEOUT
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def wait(self):
        return self._process.wait()


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with Broker(int(os.environ.get("KAFKA_PORT", "9092"))) as broker:
            print(f"Kafka is listening on {broker.address}. Ctrl-C stops it.", flush=True)
            sys.exit(broker.wait())
    except (BrokerUnavailable, RuntimeError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
