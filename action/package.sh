#!/usr/bin/env bash
# Makes the files of a release, as find.sh expects them. Build BINARY with `cargo build --profile dist`.
#   package.sh archive FOLDER TARGET BINARY   packs one binary, with its man page and completions
#   package.sh finish FOLDER TAG              adds SOURCE and SHA256SUMS, once all else is there
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

archive() {
  local out=$1 target=$2 binary=$3 shell
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  mkdir -p "$out" "$stage/completions"
  cp "$binary" "$stage/vdiag"
  cp "$checkout/LICENSE" "$stage"
  "$binary" man >"$stage/vdiag.1"
  for shell in bash zsh fish; do
    "$binary" completions "$shell" >"$stage/completions/vdiag.$shell"
  done
  tar -czf "$out/vdiag-$target.tar.gz" -C "$stage" vdiag vdiag.1 completions LICENSE
}

finish() {
  [[ $2 == "$(release_tag)" ]] || fail "the tag must be $(release_tag), the version in Cargo.toml"
  cd "$1"
  source_id >SOURCE
  "${sha256[@]}" vdiag-* >SHA256SUMS
}

case "${1:-}:$#" in
  archive:4 | finish:3) "$@" ;;
  *) fail "usage: package.sh archive FOLDER TARGET BINARY, or package.sh finish FOLDER TAG" ;;
esac
