# Pushing a tag such as v0.2.0 builds the packages, and attaches them to that tag's release.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # The packages need a C library as new as the one that they are built with.
    container: debian:12
    strategy:
      matrix:
        processor: [x86_64, aarch64]
    env:
      PROCESSOR: ${{ matrix.processor }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Make the packages
        run: ./dev package "$PROCESSOR"
      - name: Check that the tag names their version
        run: test -f "dist/dunnock-${GITHUB_REF_NAME#v}-linux-$PROCESSOR.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.processor }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Attach them to the release, which is made if there is none
        run: |
          sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS"
          gh release view "$GITHUB_REF_NAME" ||
            gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber ./* "$RUNNER_TEMP/SHA256SUMS"
