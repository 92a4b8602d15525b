"""The brokers that this process has heard of, so that new clients outlive those in `-b`."""

import random
from collections import defaultdict
from collections.abc import Mapping

from streamnb.consumers.kafka.clients.connection import Connection

# Seconds for a cluster to notice that a broker is gone, and to move its partitions. If it was
# also the controller, the others wait 30 seconds for what they had forwarded to it.
_FAILOVER_TIMEOUT = 60.0

# For each bootstrap setting, the latest address of each broker's id.
_addresses: defaultdict[str, dict[int, str]] = defaultdict(dict)


def remember(connection: Connection, addresses: Mapping[int, str]) -> None:
    # Replaced rather than changed, since other threads read it.
    _addresses[connection.bootstrap] = {**_addresses[connection.bootstrap], **addresses}


def servers(connection: Connection) -> list[str]:
    """Those that were given, and then the others."""
    given = set(connection.servers)
    groups = given, set(_addresses[connection.bootstrap].values()) - given
    return [server for group in groups for server in random.sample(list(group), len(group))]


def failover_timeout(connection: Connection) -> float:
    """How long it is worth waiting for another broker to take over from one that is silent."""
    return _FAILOVER_TIMEOUT if len(_addresses[connection.bootstrap]) > 1 else 0.0
