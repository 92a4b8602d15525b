"""A real Apache Kafka broker on loopback, or three, from the jars on Maven Central.

`python -m tests.kafka.broker` runs one on KAFKA_PORT (default 9092) until interrupted.
"""

import base64
import contextlib
import hashlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
LOGGING = Path(__file__).with_name("log4j2.properties")
START_TIMEOUT = 180
# A record batch's first offset, its length from there on, and its last offset less the first.
BATCH_HEADER = struct.Struct(">qi11xi")


class BrokerUnavailable(Exception):
    """This machine lacks something that the broker needs."""


def require(program, package):
    if not shutil.which(program):
        raise BrokerUnavailable(f"The test needs {package}, and `{program}` is not on PATH")


def from_maven(name, pom, goal):
    """A folder with a POM's dependencies, downloaded once for each version of it."""
    require("java", "Java 25")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"
    folder = cache / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        require("mvn", "Maven")
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            command = ["mvn", "-B", "-q", "-f", shutil.copy(pom, scratch), f"dependency:{goal}"]
            command.append(f"-DoutputDirectory={scratch}/files")
            subprocess.run(command, check=True, stdout=sys.stderr)
            if not folder.exists():  # another run may have been quicker
                Path(scratch, "files").rename(folder)
    return folder


def resolve_jars():
    return from_maven("kafka", POM, "copy-dependencies")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def new_cluster_id():
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).rstrip(b"=").decode()


class Broker:
    """One node that is broker and controller. Its data is removed on leaving the `with` block.

    `listeners` maps the names of further listeners to their security protocols, and `ports`
    then holds the port of each. `classes` is a folder of further Java classes. `optimized` runs
    Java as in production, with all its heap and its second compiler. After a minute, that halves
    the cost of a request.
    """

    def __init__(
        self,
        port=None,
        properties=None,
        listeners=None,
        *,
        heap="1g",
        classes=None,
        optimized=False,
    ):
        path = os.pathsep.join(map(str, filter(None, [resolve_jars() / "*", classes])))
        self._java = ["java", f"-Xmx{heap}", "-cp", path]
        self._java += [f"-Xms{heap}"] if optimized else ["-XX:TieredStopAtLevel=1"]
        self._java.append(f"-Dlog4j2.configurationFile={LOGGING}")
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = dict(zip(protocols, free_ports(len(protocols)), strict=True))
        if port:
            self.ports["PLAINTEXT"] = port
        self._protocols = protocols
        #: What differs from the defaults. A change counts from the next start.
        self.properties = dict(properties or {})
        self._process = self._folder = None

    @property
    def address(self):
        return f"127.0.0.1:{self.ports['PLAINTEXT']}"

    def _defaults(self):
        listeners = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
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
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4000,
        }

    def __enter__(self):
        try:
            self.format(new_cluster_id(), "--standalone")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        if self._folder:
            shutil.rmtree(self._folder)

    def _write_config(self):
        properties = self._defaults() | self.properties | {"log.dirs": self._folder / "data"}
        config = self._folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        return config

    def format(self, cluster_id, *options):
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-kafka-"))
        storage = ["kafka.tools.StorageTool", "format", *options, "-c", self._write_config()]
        subprocess.run(
            [*self._java, *storage, f"--cluster-id={cluster_id}"],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self, port=None):
        """Start on the data that is there, at `port` if given. Returns once clients are served."""
        if port:
            self.ports["PLAINTEXT"] = port
        log = self._folder / "broker.log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._write_config()], stdout=output, stderr=output
            )
        deadline = time.monotonic() + START_TIMEOUT
        while "Kafka Server started" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)

    def kill(self):
        # Kafka's default from now on. A broker that aborts a transaction while it is still starting
        # may write no markers for it, and its partitions can then never be read again.
        self.properties["transaction.abort.timed.out.transaction.cleanup.interval.ms"] = 10_000
        if self._process:
            self._process.kill()
            self._process.wait()

    def wait(self):
        return self._process.wait()

    def freeze(self):
        """It goes on accepting connections, and answers nothing."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def segments(self, topic, partition=0):
        """The files of a partition's log, oldest first."""
        return sorted((self._folder / "data" / f"{topic}-{partition}").glob("*.log"))

    def cut_log(self, topic, offset, partition=0):
        """Make a killed broker lose the batch that holds `offset` and all after it, as a power cut
        may. Gives the offset at which the log then ends."""
        assert self._process.poll() is not None, "kill the broker first"
        with self.segments(topic, partition)[-1].open("r+b") as log:
            while header := log.read(BATCH_HEADER.size):
                first, length, last_delta = BATCH_HEADER.unpack(header)
                start = log.tell() - BATCH_HEADER.size
                if first + last_delta >= offset:
                    log.truncate(start)
                    return first
                log.seek(start + 12 + length)
        raise ValueError(f"the newest segment of {topic} does not hold offset {offset}")


class ThreeNodes:
    """A cluster as production has it: three replicas of everything, two of which take each write.

    `nodes[n]` has the id n + 1. Any one of them can be killed, started, frozen and thawed.
    """

    def __init__(self, properties=None):
        self.nodes = [Broker(heap="400m") for _ in range(3)]
        ports = iter(free_ports(6))  # at once, so that no two are the same
        for node in self.nodes:
            node.ports = {name: next(ports) for name in node.ports}
        voters = (f"{n}@127.0.0.1:{node.ports['CONTROLLER']}" for n, node in self._numbered())
        shared = {
            "controller.quorum.voters": ",".join(voters),
            "controller.quorum.bootstrap.servers": "",
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
            "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,  # by default a third of this heap
        }
        for number, node in self._numbered():
            node.properties = shared | {"node.id": number} | (properties or {})

    def _numbered(self):
        return enumerate(self.nodes, 1)

    @property
    def address(self):
        return ",".join(node.address for node in self.nodes)

    def __enter__(self):
        cluster_id = new_cluster_id()
        try:
            # No node is ready until a majority of the controllers is up.
            with ThreadPoolExecutor(len(self.nodes)) as pool:
                list(pool.map(lambda node: node.format(cluster_id), self.nodes))
                list(pool.map(Broker.start, self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.__exit__()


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
