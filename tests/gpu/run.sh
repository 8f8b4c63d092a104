#!/usr/bin/env bash
# Needs a GPU. Runs the example built by bare nvcc, and built through kiln cold, from cached steps and
# from another checkout's results. All must print the same. Usage: tests/gpu/run.sh [PATH-TO-KILN]
set -euo pipefail
project=$(realpath "$(dirname "$0")/../..")
kiln=$(realpath "${1:-$project/build/release/bin/kiln}")
work=$(mktemp -d)
export KILN_DIR=$work/cache KILN_LOG=$work/log
trap '"$kiln" stop >/dev/null; rm -rf "$work"' EXIT

# build_and_run CHECKOUT [LAUNCHER]
build_and_run() {
  local source=$work/$1 nvcc=("${@:2}" nvcc -O3 -arch=native)
  cd "$source"
  export KILN_BASE_DIR=$source
  rm -f ./*.o particles
  for name in forces step; do "${nvcc[@]}" -dc "$source/$name.cu"; done
  for name in histogram.cu median.cu main.cpp scene.cpp; do "${nvcc[@]}" -c "$source/$name"; done
  "${nvcc[@]}" -dlink forces.o step.o -o linked.o
  nvcc -arch=native --no-device-link ./*.o -o particles
  ./particles
}

# check NAME CHECKOUT OUTCOME CICC_RUNS
check() {
  local result runs
  "$kiln" zero >/dev/null
  : >"$KILN_LOG"
  result=$(build_and_run "$2" "$kiln")
  runs=$("$kiln" stats --json | python3 -c 'import json, sys; print(json.load(sys.stdin)["steps"]["cicc"]["local"])')
  if [ "$result" != "$expected" ] || [ "$runs" != "$4" ] || grep -vE "^\S+ ($3) \|" "$KILN_LOG"; then
    printf '%s failed, with %s runs of cicc:\n%s\n' "$1" "$runs" "$result" >&2
    exit 1
  fi
  echo "$1: the same"
}

cp -r "$project/examples/particles" "$work/first"
expected=$(build_and_run first)
echo "$expected"
check "Cold" first 'miss: new_command; stored' 4
for source in "$work"/first/*.cu; do echo "int more_$(basename "$source" .cu)() { return 1; }" >>"$source"; done
check "After a host edit" first 'hit|miss: [^;]*; stored' 0
cp -r "$work/first" "$work/second"
check "In a second checkout" second hit 0
