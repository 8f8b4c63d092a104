#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh [SECONDS [TARGET...]]
# Installs what is missing, builds the fuzz targets and runs them: each for SECONDS with a random seed, going on
# from the inputs of earlier such runs, or else for a fixed number of inputs with a fixed seed.
# KILN_FUZZ_BASE names a finished build to take archives from, in place of build/release.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=${1:-}
out=$PWD/build/fuzz

deploy/install-dependencies.sh clang-19 libclang-rt-19-dev lld-19 llvm-19 bubblewrap
if [ -z "${KILN_FUZZ_BASE:-}" ]; then
  cmake --preset release >/dev/null
  cmake --build --preset release --target kiln
fi
cmake -S tests/fuzz -B "$out" -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 \
  -DKILN_BUILD="${KILN_FUZZ_BASE:-$PWD/build/release}" >/dev/null
cmake --build "$out"

rm -rf "$out/seeds"
cp -r tests/fuzz/seeds "$out/seeds"
cp tests/unit/plans/[0-9]* "$out/seeds/linux_plan"
cp tests/unit/plans/windows-* "$out/seeds/windows_plan"
for system in linux-gnu windows-msvc; do
  clang-19 --target="x86_64-$system" -mno-incremental-linker-compatible -c tests/fuzz/seeds/object/fatbin.s \
    -o "$out/seeds/object/$system"
done
cp "$out/seeds/object/linux-gnu" "$out/seeds/splice"
clang-19 -gline-tables-only -fdebug-compilation-dir=/ -emit-llvm -c tests/fuzz/seeds/bitcode/lines.c \
  -o "$out/seeds/bitcode/lines"
for request in tests/fuzz/seeds/request/*; do
  protoc --encode=kiln.pb.Request proto/local.proto <"$request" >"$out/seeds/request/${request##*/}"
done
cp tests/fuzz/words.dict "$out"

# Requests name any path, so the fuzzer sees only the system's programs and its own directory, and no network.
# Random addresses would change its course.
confined() {
  bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 \
    --ro-bind /etc/alternatives /etc/alternatives --proc /proc --dev /dev --tmpfs /tmp --bind "$out" /fuzz \
    --chdir /fuzz --clearenv --setenv UBSAN_OPTIONS print_stacktrace=1 \
    --setenv ASAN_OPTIONS handle_abort=1:malloc_context_size=0:quarantine_size_mb=16 /usr/bin/setarch -R "$@"
}

targets=("${@:2}")
[ ${#targets[@]} != 0 ] || mapfile -t targets < <("$out/fuzz" 2>/dev/null)
[ ${#targets[@]} != 0 ]
mkdir -p "$out/logs" "$out/faults"
status=0
for target in "${targets[@]}"; do
  if [ -n "$seconds" ]; then
    mkdir -p "$out/corpus/$target"
    options=(-max_total_time="$seconds" "corpus/$target" "seeds/$target")
  else
    # By name, since a directory's order differs between machines.
    seeds=$(cd "$out" && LC_ALL=C && printf '%s,' "seeds/$target"/*)
    options=(-seed=1 -runs=5000 -seed_inputs="${seeds%,}")
  fi
  log=$out/logs/$target
  if confined ./fuzz --target="$target" -dict=words.dict -timeout=60 -artifact_prefix="faults/$target-" \
    "${options[@]}" >"$log" 2>&1; then
    echo "$target: $(tail -n 1 "$log")"
  else
    grep -v '^#[0-9]' "$log" | tail -n 100
    echo "$target failed. To see it again: build/fuzz/fuzz --target=$target build/fuzz/faults/$target-..."
    status=1
  fi
done
exit $status
