#!/usr/bin/env bash
# Mutation-tests the memory model: of a random sample of mutants that compile, the tests must catch nine in ten.
#   scripts/mutants.sh [SIZE]    SIZE defaults to 60
# It works on a crate that holds only src/deploy and its tables, so that a mutant takes seconds.
set -euo pipefail

size=${1:-60}
root=$(cd "$(dirname "$0")/.." && pwd)
crate=$root/target/mutants
rm -rf "$crate/src" "$crate/rules"
mkdir -p "$crate/src" "$crate/rules"
cp -R "$root/src/deploy" "$crate/src"
cp -R "$root/rules/tables" "$crate/rules"
cp "$root/Cargo.lock" "$crate"
printf '#![allow(unused, unfulfilled_lint_expectations)]\nmod deploy;\n' >"$crate/src/lib.rs"
{
  printf '[workspace]\n[package]\nname = "model"\nedition = "2024"\n[profile.dev]\ndebug = false\n[dependencies]\n'
  grep -E '^(itertools|proptest|regex|rustc-hash|serde|serde_json|strsim|strum|thiserror) = ' "$root/Cargo.toml" | sort -u
} >"$crate/Cargo.toml"
cd "$crate"

# cargo-mutants cannot sample, so it takes all mutants in a random order and is stopped when enough have compiled.
rm -rf mutants.out
results() { cat "${@/#/mutants.out/}" 2>/dev/null | wc -l; }
RUST_BACKTRACE=0 PROPTEST_MAX_SHRINK_ITERS=0 PROPTEST_DISABLE_FAILURE_PERSISTENCE=1 \
  cargo-mutants mutants --in-place --shuffle --file 'src/deploy/memory/**' --file 'src/deploy/shape/**' \
  -- --lib -- deploy::memory deploy::shape &
run=$!
trap 'kill "$run" 2>/dev/null' EXIT
while kill -0 "$run" 2>/dev/null && (($(results caught.txt timeout.txt missed.txt) < size)); do
  sleep 0.5
done

caught=$(results caught.txt timeout.txt)
sampled=$(results caught.txt timeout.txt missed.txt)
echo "the tests caught $caught of $sampled mutants"
((sampled >= size && caught * 10 >= sampled * 9))
