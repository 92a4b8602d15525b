"""Turns a Protobuf schema into descriptors, whether it came serialized or as .proto text."""

import base64
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from streamnb.consumers.errors import Unavailable

_ROOT = "streamnb-record.proto"
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
# A schema may import these without a reference.
_BUILT_IN = re.compile(r"(google/(?:protobuf|type)|confluent(?:/types?)?)/\w+\.proto")
# Java's serializer spells out the entries of maps, which protoc does not allow.
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
_STAND_IN = "no_standard_descriptor_accessor"
_TIMEOUT = 30

Files = dict[str, FileDescriptorProto]


def load(text: str, references: dict[str, str]) -> list[FileDescriptor]:
    """The schema's own file comes last, after those that it imports."""
    files: Files = {}
    for name, source in (references | {_ROOT: text}).items():
        if not _add_built_in(name, files):
            file = _parse(source, files)
            file.name = name
            files[name] = file
    pool = DescriptorPool()
    return [pool.AddSerializedFile(file.SerializeToString()) for file in files.values()]


def _parse(source: str, files: Files) -> FileDescriptorProto:
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(source, validate=True))
    except ValueError:
        for name in _IMPORT.findall(source):
            _add_built_in(name, files)
        file = _compile(_MAP_ENTRY.sub(f"option {_STAND_IN} = true;", source), files)
        _restore_map_entries(file.message_type)
        return file
    for name in file.dependency:
        _add_built_in(name, files)
    return file


def _restore_map_entries(messages: Iterable[DescriptorProto]) -> None:
    for message in messages:
        if getattr(message.options, _STAND_IN) and message.name.endswith("Entry"):
            message.options.map_entry = True
        _restore_map_entries(message.nested_type)


def _add_built_in(name: str, files: Files) -> bool:
    if name not in files and _BUILT_IN.fullmatch(name):
        package = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
        module = package + name.removesuffix(".proto").replace("/", ".") + "_pb2"
        # Older versions of the client have confluent/type/ under another name.
        for candidate in module, module.replace("confluent.type.", "confluent.types."):
            try:
                serialized = importlib.import_module(candidate).DESCRIPTOR.serialized_pb
            except ImportError:
                continue
            file = FileDescriptorProto.FromString(serialized)
            for dependency in file.dependency:
                _add_built_in(dependency, files)
            file.name = name
            files[name] = file
            break
    return name in files


def _compile(source: str, files: Files) -> FileDescriptorProto:
    """In a process of its own, since protoc prints its errors and may abort."""
    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--proto_path=."]
    command += ["--descriptor_set_in=imports", "--descriptor_set_out=compiled", _ROOT]
    try:
        with tempfile.TemporaryDirectory(prefix="streamnb-") as folder:
            Path(folder, _ROOT).write_text(source, "utf-8")
            imports = FileDescriptorSet(file=files.values())
            Path(folder, "imports").write_bytes(imports.SerializeToString())
            result = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIMEOUT)
            if result.returncode == 0:
                return FileDescriptorSet.FromString(Path(folder, "compiled").read_bytes()).file[0]
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"a Protobuf schema could not be compiled: {error}") from error
    lines = result.stderr.decode(errors="replace").splitlines()
    faults = [line for line in lines if line.startswith(_ROOT) and "warning:" not in line]
    if result.returncode == 1 and faults:
        raise ValueError("line " + faults[0].removeprefix(f"{_ROOT}:"))
    cause = lines[-1] if lines else f"protoc ended with status {result.returncode}"
    raise Unavailable(f"a Protobuf schema could not be compiled: {cause}")
