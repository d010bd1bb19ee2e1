# Builds a binary and a wheel for each system, and keeps them as artifacts of the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the package's version
        if: github.ref_type == 'tag'
        run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: .ci/run
      - name: Build and install from source, as the manual says
        run: |
          cargo run --release -- --version
          cargo install --locked --path .
          cd "$RUNNER_TEMP" && baton run supervisor

  build:
    needs: test
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    steps:
      # The built-in pipelines and their recordings must keep their line ends.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: ilammy/setup-nasm@v1
        if: runner.os == 'Windows'
      # On Linux it builds in a container with an old C library, so that the program also runs on older systems.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          docker-options: -e RUSTUP_TOOLCHAIN
          args: --locked --profile dist --out wheels
      - name: Install the wheel, and run the samples outside the checkout
        run: |
          export UV_TOOL_BIN_DIR="$RUNNER_TEMP/uv" PIPX_BIN_DIR="$RUNNER_TEMP/pipx"
          uv tool install wheels/*.whl
          uvx pipx install wheels/*.whl
          cd "$RUNNER_TEMP"
          uv/baton run supervisor
          pipx/baton proxy --sample --headless
      - name: Pack the binary with its man pages
        run: |
          name=baton-${{ matrix.target }}
          mkdir "$name"
          cp README.md CHANGELOG.md "target/${{ matrix.target }}/dist/baton${{ runner.os == 'Windows' && '.exe' || '' }}" "$name"
          "$name/baton" man "$name/man1"
          tar -czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: baton-${{ matrix.target }}
          path: |
            baton-*.tar.gz
            wheels/*.whl
          if-no-files-found: error
