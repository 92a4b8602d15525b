"""The compose file's services, as they would start with nothing set in the user's shell."""

from pathlib import Path

import yaml

DOCKER = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


def environment(service):
    """With the default of each ${NAME:-default}."""
    values = SERVICES[service]["environment"].items()
    return {name: str(value).rpartition(":-")[2].rstrip("}") for name, value in values}


def serve_command(volume):
    """With a folder in place of the volume."""
    (mount,) = SERVICES["serve"]["volumes"]
    target, command = mount.partition(":")[2], SERVICES["serve"]["entrypoint"]
    return [word.replace("$$", "$").replace(target, str(volume)) for word in command]
