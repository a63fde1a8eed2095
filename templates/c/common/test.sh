#!/bin/sh
# Runs each test in test/ on this machine. Then compares the job's results with expected.jsonl.
set -eu
cd "$(dirname "$0")"
plimsoll build
sdk=.plimsoll/sdk/c
for test in test/*.c; do
    [ -f "$test" ] || continue
    "${CC:-cc}" -I$sdk -I$sdk/test ./*.c "$test" $sdk/src/*.c $sdk/test/*.c -lm -o .plimsoll/test
    .plimsoll/test
done
plimsoll run job.toml --verify | diff expected.jsonl -
