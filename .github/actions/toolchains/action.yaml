name: Toolchains
description: What the Makefile needs beside the runner's Rust and Python
runs:
  using: composite
  steps:
    - uses: Swatinem/rust-cache@v2
    - uses: actions/setup-go@v6
      with:
        go-version-file: dev/grafana/go.mod
        cache-dependency-path: dev/grafana/go.sum
    - uses: actions/setup-node@v6
      with:
        node-version: 22
        cache: npm
