#!/bin/sh
# Installs the last commit from a git URL and the checkout from its path, and unpacks the archive. With their sources
# gone and no toolchain on the path, each binary must run the demo and start a project.
set -eu
cd "$(dirname "$0")/.."
checkout="$PWD"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

source="$work/plimsoll-install-test"
git clone --quiet . "$source"
# A copy of the compiled dependencies saves twenty minutes. Plimsoll's own crates are built afresh,
# and without optimisation, which saves as many again.
mkdir "$source/target"
cp -a target/release "$source/target"
sed -n 's/^name = \("plimsoll.*"\)$/profile.release.package.\1.opt-level = 0/p' Cargo.lock >"$work/quick.toml"
rm -r "$source"/target/release/.fingerprint/plimsoll*
# The copied C libraries were built with the checkout's configuration, which `--git` would not read.
cargo install --locked --config "$source/.cargo/config.toml" --config "$work/quick.toml" \
    --target-dir "$source/target" --root "$work/git" --git "file://$source"
cargo install --locked --root "$work/path" --path .
mkdir -p "$work/archive/bin"
tar --extract --file "$(tools/dist)" --strip-components 1 --directory "$work/archive/bin"
rm -rf "$source" "${CARGO_HOME:-$HOME/.cargo}"/git/*/plimsoll-install-test-*

cd "$work"
cp "$checkout/examples/markers/readings.jsonl" "$checkout/target/guests/markers.wasm" .
sed 's,../../target/guests/,,' "$checkout/examples/markers/job.toml" >job.toml
# Only that process sees an empty folder in place of the checkout.
alone() {
    # shellcheck disable=SC2016
    unshare -rm sh -ec 'mount -t tmpfs none "$0"; exec env -i "$@"' "$checkout" "$@"
}
for way in git path archive; do
    alone "$way/bin/plimsoll" run job.toml >results
    diff "$checkout/examples/markers/expected.jsonl" results
    alone "$way/bin/plimsoll" new "$way/project" --lang python
    diff -r -x __pycache__ "$checkout/guest-sdk/python" "$way/project/.plimsoll/sdk/python"
done
