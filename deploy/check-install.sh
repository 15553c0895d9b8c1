#!/usr/bin/env bash
# Installs the last commit as its users would, from `cargo package` and from a git URL, outside the checkout.
# Each binary must then store a memory and recall it.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# Only so that the dependencies are compiled once.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}

try() {
    local run=(env -i "HOME=$scratch/$1" AI_MEMORY_TIER=keyword "$1/bin/ai-memory")
    "${run[@]}" store -T "Deploy day" -c "We deploy on Tuesdays."
    "${run[@]}" recall "when do we deploy" | grep Tuesdays
    echo "the binary from $1 works"
}

git clone --quiet "$checkout" source
cargo package --manifest-path source/Cargo.toml --workspace --locked --no-verify --target-dir packaged
for crate in packaged/package/*.crate; do tar -xzf "$crate"; done
# The workspace's other crates are in no registry yet.
patches=()
for crate in ai-memory-[a-z]*; do patches+=(--config "patch.crates-io.${crate%-*}.path='$PWD/$crate'"); done
cargo install --root package --path ai-memory-[0-9]* --locked "${patches[@]}"
try package

cargo install --root git --git "file://$checkout" --locked ai-memory
try git
