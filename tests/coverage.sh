#!/usr/bin/env bash
# Runs `cargo test`, with any arguments, and reports which lines of src/ ran, in the daemons and commands too.
# Needs llvm-cov and llvm-profdata of rustc's LLVM, on PATH or from `rustup component add llvm-tools`.
set -euo pipefail

# Cargo calls this script in place of rustc. Counting in the transformer's kernels would take hours.
if [ -n "${COVERAGE_WRAPS_RUSTC-}" ]; then
    [[ " $* " == *" --crate-name ai_memory"* ]] || exec "$@"
    exec "$@" -C instrument-coverage -C llvm-args=-runtime-counter-relocation
fi

cd "$(dirname "$0")/.."
PATH="$(rustc --print target-libdir)/../bin:$PATH"
llvm=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
for tool in llvm-cov llvm-profdata; do
    [[ $("$tool" --version) == *"version $llvm."* ]] || { echo "$tool must be of LLVM $llvm" >&2; exit 1; }
done
report=target/coverage counts=$(mktemp -d)
trap 'rm -rf "$counts"' EXIT
mkdir -p "$report"

# With %c the counters live in the file, so a daemon that a test kills has been counted.
status=0
COVERAGE_WRAPS_RUSTC=1 RUSTC_WORKSPACE_WRAPPER="$PWD/tests/coverage.sh" LLVM_PROFILE_FILE="$counts/%c%m.profraw" \
    cargo test "$@" || status=$?

llvm-profdata merge -sparse "$counts"/*.profraw -o "$report/all.profdata"
subject=(target/debug/ai-memory --instr-profile "$report/all.profdata" --sources src)
llvm-cov show --format html --show-instantiations=false --output-dir "$report" "${subject[@]}"
llvm-cov report "${subject[@]}" | tee "$report/files.txt" |
    awk -v at="$report/index.html" '/^TOTAL/ { print $10, "of", $8, "lines ran; see", at }'
exit "$status"
