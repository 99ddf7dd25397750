name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the tools
        run: |
          rustup update stable
          cargo install --locked cargo-deny
          go install github.com/rhysd/actionlint/cmd/actionlint@latest
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - run: .ci/run
      # This check downloads the RustSec database, so .ci/run leaves it out.
      - run: cargo deny check advisories

  # The Action as a user gets it before any release: built from this checkout, or from the cache.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: vdiag
        uses: ./
        with:
          logs: corpus/vllm/oom-in-graph-capture.log
      - env:
          KIND: ${{ steps.vdiag.outputs.kind }}
        run: test "$KIND" = gpu-memory

  install:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Use the oldest Rust that Cargo.toml allows
        run: rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
      - run: scripts/check-install.sh
