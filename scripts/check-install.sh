#!/usr/bin/env bash
# Shows that each way to install gives a vdiag that works outside the checkout: from git, from the
# packaged crate, and from a wheel. It checks the last commit, not the working tree.
#   scripts/check-install.sh [--debug]    --debug builds without optimisation, in less time
set -euo pipefail

case "$*" in
  "") cargo_profile=dist ;;
  --debug) cargo_profile=dev ;;
  *) echo "usage: $0 [--debug]" >&2 && exit 2 ;;
esac

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The three builds share their dependencies, but not with the checkout's own builds: Cargo would take
# their vdiag for a fresh build of the working tree.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target/check-install}

git init --quiet "$work/source"
git -C "$work/source" pull --quiet "$checkout" HEAD
cd "$work"

echo "== cargo install --git"
cargo install --locked --profile "$cargo_profile" --git "file://$work/source" --root git vdiag

echo "== cargo package"
(cd source && cargo package --locked --no-verify --target-dir "$work/packed")
mkdir unpacked
tar -xzf packed/package/vdiag-*.crate -C unpacked --strip-components 1 -m
cargo install --locked --profile "$cargo_profile" --path unpacked --root crate

echo "== maturin"
python3 -m venv tools
tools/bin/pip install --quiet 'maturin>=1.9,<2'
(cd source && ../tools/bin/maturin build --profile "$cargo_profile" --out ../dist)
python3 -m venv wheel
wheel/bin/pip install --quiet --no-index --find-links dist vdiag

# With the sources gone, a binary has only what was built into it.
rm -rf source unpacked
echo "ValueError: The model's max seq len (4096) is larger than the maximum number of tokens" \
  "that can be stored in KV cache (3664)." >failed.log

for way in git crate wheel; do
  vdiag=$way/bin/vdiag
  status=0
  "$vdiag" failed.log >report || status=$?
  if [[ $status != 1 ]] || ! grep -q -- '+ --max-model-len 3584' report; then
    cat report
    echo "$way: expected exit status 1 and a fix, and got status $status" >&2
    exit 1
  fi
  "$vdiag" explain max-model-len >/dev/null
  "$vdiag" completions bash | bash -n
  "$vdiag" man >page
  grep -q '^\.TH vdiag' page
  echo "$way: $("$vdiag" --version) works"
done
