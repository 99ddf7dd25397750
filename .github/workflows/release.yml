name: Release

# A tag publishes a release; a run by hand only builds its files.
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/dist/vdiag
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
          rustup target add "$TARGET"
          pip install 'maturin>=1.9,<2'
      - name: Build for Linux
        if: runner.os == 'Linux'
        # The binary is static, so one wheel serves both C libraries.
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          export "CC_${TARGET//-/_}=musl-gcc"
          maturin build --profile dist --target "$TARGET" --out dist --compatibility manylinux2014 musllinux_1_1
      - name: Build for macOS
        if: runner.os == 'macOS'
        run: maturin build --profile dist --target "$TARGET" --out dist
      - name: Try it on CentOS 7
        if: runner.os == 'Linux'
        run: docker run --rm --volume "$PWD:/vdiag:ro" centos:7 "/vdiag/$BINARY" rules test
      - name: Try the wheel, and pack the binary
        run: |
          pip install --no-index --find-links dist vdiag
          vdiag rules test
          action/package.sh archive dist "$TARGET" "$BINARY"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          action/package.sh finish dist "$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
