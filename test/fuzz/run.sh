#!/bin/bash
# Usage: run.sh [SECONDS] [TARGET...]
# Builds the libFuzzer targets under ASan and UBSan, and runs each for SECONDS (300), in turn.
# What they learn and find stays in build-fuzz/; the corpus in the repository is only read.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$here/../.." && pwd)
build=$root/build-fuzz

seconds=300
if [[ ${1-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
fi

known=("$here"/fuzz_*.c)
known=("${known[@]##*/fuzz_}")
known=("${known[@]%.c}")
targets=("${@#fuzz_}")
((${#targets[@]})) || targets=("${known[@]}")
for target in "${targets[@]}"; do
    if [[ ! -f $here/fuzz_$target.c ]]; then
        echo "no fuzz target is named \"$target\"; there are: ${known[*]}" >&2
        exit 2
    fi
done

cmake -S "$root" -B "$build" -G Ninja -DCMAKE_C_COMPILER=clang -DPVL_FUZZ=ON \
    -DPVL_SANITIZE=address -DCMAKE_C_COMPILER_LAUNCHER="$(command -v ccache)" >/dev/null
cmake --build "$build" --target "${targets[@]/#/fuzz_}"

status=0
for target in "${targets[@]}"; do
    work=$build/runs/$target
    mkdir -p "$work/corpus"
    if "$build/test/fuzz/fuzz_$target" -max_total_time="$seconds" -timeout=20 -max_len=8192 \
        -print_final_stats=1 -artifact_prefix="$work/" "$work/corpus" "$here/corpus/$target" \
        >"$work/log" 2>&1; then
        runs=$(awk '/^stat::number_of_executed_units/ { print $2 }' "$work/log")
        echo "$target: $runs executions in $seconds s, nothing found"
    else
        tail -n 60 "$work/log" >&2
        echo "$target: FAILED; the input and the log are in $work" >&2
        status=1
    fi
done
exit "$status"
