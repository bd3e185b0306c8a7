name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Check that Cargo.toml names the repository
        run: test -n "$(packaging/release/repository)"
      - name: Build the archive, install it and check its version
        run: |
          archive=$(packaging/release/build dist)
          dist/install.sh --prefix "$RUNNER_TEMP/termd" "$archive"
          test "$("$RUNNER_TEMP/termd/bin/termctl" --version)" = "termctl ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  crates:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo package --workspace --locked

  publish:
    needs: [archive, crates]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --notes "CHANGELOG.md has the upgrade steps." dist/*
        env:
          GH_TOKEN: ${{ github.token }}
