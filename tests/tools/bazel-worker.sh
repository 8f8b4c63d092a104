#!/usr/bin/env bash
# Compiles Bazel's own remote worker, which Debian ships only as source.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=${KILN_TEST_TOOLS:-$PWD/build/tools}/bazel-worker

deploy/install-dependencies.sh bazel-bootstrap bazel-bootstrap-source default-jdk-headless iproute2 util-linux
[ ! -d "$prefix/classes" ] || exit 0
mapfile -t sources < <(find /usr/src/bazel-bootstrap/src/tools/remote/src/main/java -name '*.java')
mkdir -p "$prefix/unfinished"
/usr/bin/javac -nowarn -proc:none --class-path /usr/share/bazel/A-server.jar -d "$prefix/unfinished" "${sources[@]}"
mv "$prefix/unfinished" "$prefix/classes"
