name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  PLUGIN: rollhouse-clickhouse-datasource

jobs:
  stand-ins:
    name: Lint, and test on the stand-ins
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
      - run: .ci/run
        env:
          CHROMIUM: /usr/bin/google-chrome
      - run: make load PROFILE=dev LOAD_OPTIONS="--seconds 180 --clients 30 --tables 0"

  binaries:
    name: Build ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15 }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025, suffix: .exe }
          - { target: aarch64-pc-windows-msvc, runner: windows-11-arm, suffix: .exe }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup target add "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools
          echo TARGET_CC=musl-gcc >> "$GITHUB_ENV"
      # So that nobody has to install Microsoft's C runtime. With musl, static is the default.
      - if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-C target-feature=+crt-static" >> "$GITHUB_ENV"
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.target }}
      - run: cargo build --locked --profile dist --target "$TARGET"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: target/${{ matrix.target }}/dist/*rollhouse${{ matrix.suffix }}
          if-no-files-found: error

  package:
    name: Package
    needs: binaries
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: ./.github/actions/toolchains
      - uses: actions/download-artifact@v7
        with:
          pattern: "{x86_64,aarch64}-*"
          path: .build/binaries
      - name: Zip the plugin with every backend, and try it
        run: make test-dist BACKENDS="$(for folder in .build/binaries/*; do printf '%s ' "${folder##*/}=$folder"; done)"
      - name: Check plugin.json against Grafana's schema
        run: pipx run check-jsonschema --schemafile "$(jq -r '."$schema"' plugin.json)" dist/plugin.json
      - name: Pack the command for each system
        run: |
          mkdir .build/release && cp ".build/$PLUGIN.zip" .build/release
          for folder in .build/binaries/*; do
            chmod +x "$folder"/rollhouse*
            zip --junk-paths ".build/release/rollhouse-${folder##*/}.zip" "$folder"/rollhouse* LICENSE
          done
          cd .build/release && sha256sum -- *.zip > SHA256SUMS
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: .build/release
          include-hidden-files: true

  servers:
    name: Test on Grafana ${{ matrix.grafana }} and ClickHouse ${{ matrix.clickhouse }}
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { grafana: latest, clickhouse: latest }
          - { grafana: 12.0.0-ubuntu, clickhouse: "24.8" }
    env:
      GRAFANA_VERSION: ${{ matrix.grafana }}
      CLICKHOUSE_VERSION: ${{ matrix.clickhouse }}
      COMPOSE_FILE: dev/compose.yaml:.github/compose.yaml
    steps:
      - uses: actions/checkout@v6
      - uses: Swatinem/rust-cache@v2
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: .build/release
      - name: Start the servers, with the plugin from its zip
        run: |
          unzip -q ".build/release/$PLUGIN.zip" -d .build/plugins
          docker compose up --detach --wait grafana
          curl --fail --silent --retry 60 --retry-delay 1 --retry-all-errors http://127.0.0.1:3000/api/health
      - run: cargo test --locked --no-fail-fast --test integration
        env:
          CLICKHOUSE_URL: http://127.0.0.1:8123
          GRAFANA_URL: http://127.0.0.1:3000
      - if: failure()
        run: docker compose logs

  release:
    name: Draft a release
    if: github.ref_type == 'tag'
    needs: [stand-ins, servers]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - name: Check that the tag is the plugin's version
        run: test "v$(unzip -p "$PLUGIN.zip" "$PLUGIN/plugin.json" | jq -r .info.version)" = "$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
