"""proto/reapi against Bazel's copy of the standard, from Debian's bazel-bootstrap-source."""

import os
from pathlib import Path

import pytest
from worker_client import FILES, describe

pytestmark = pytest.mark.extended

SOURCE = Path("/usr/src/bazel-bootstrap/third_party")
STANDARD = [
    "build/bazel/remote/execution/v2/remote_execution.proto",
    "google/bytestream/bytestream.proto",
    "google/rpc/error_details.proto",
]
# That copy is of version 2.2. Bazel 9, in test_bazel_client.py, uses the zstd fields.
NEWER = {
    "BatchReadBlobsRequest.acceptable_compressors",
    "BatchReadBlobsResponse.Response.compressor",
    "BatchUpdateBlobsRequest.Request.compressor",
    "CacheCapabilities.max_cas_blob_size_bytes",
    "CacheCapabilities.supported_batch_update_compressors",
    "CacheCapabilities.supported_compressors",
    "Compressor",
    "ExecuteRequest.digest_function",
    "ExecuteRequest.inline_output_files",
    "ExecuteRequest.inline_stderr",
    "ExecuteRequest.inline_stdout",
    "ExecutionCapabilities.digest_functions",
}


def shape_of(field):
    kind = field.message_type or field.enum_type
    name = field.name.replace("digest_functions", "digest_function")  # Renamed since.
    return name, field.type, kind and kind.full_name, field.is_repeated


def absent_from(standard, message):
    """Compares what the standard has too, and yields the names of the rest."""
    try:
        theirs = standard.FindMessageTypeByName(message.full_name)
    except KeyError:
        yield message.full_name
        return
    for field in message.fields:
        if field.number in theirs.fields_by_number:
            assert shape_of(field) == shape_of(theirs.fields_by_number[field.number])
        else:
            yield field.full_name
    for enum in message.enum_types:
        for value in enum.values:
            assert theirs.enum_types_by_name[enum.name].values_by_name[value.name].number == value.number
    for nested in message.nested_types:
        yield from absent_from(standard, nested)


def signature_of(method):
    return method.input_type.full_name, method.output_type.full_name, method.client_streaming, method.server_streaming


@pytest.mark.skipif(not SOURCE.exists() and "CI" not in os.environ, reason="needs bazel-bootstrap-source")
def test_names_and_numbers_are_the_standards():
    standard = describe(STANDARD, SOURCE / "remoteapis", SOURCE / "googleapis")
    absent = set()
    for file in FILES:
        if file.name.endswith("bots.proto"):  # Bazel has no copy. The tests with BuildGrid use it.
            continue
        for message in file.message_types_by_name.values():
            absent |= {name.removeprefix(file.package + ".") for name in absent_from(standard, message)}
        for service in file.services_by_name.values():
            for method in service.methods:
                assert signature_of(method) == signature_of(standard.FindMethodByName(method.full_name))
    assert absent == NEWER
