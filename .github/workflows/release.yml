name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: names
        run: |
          version=$(deploy/packages/version.sh "$GITHUB_REF_NAME")
          printf 'version=%s\nimage=%s\n' "$version" "ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: names
    uses: ./.github/workflows/ci.yml
    with:
      full: true

  build:
    needs: names
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - target: x86_64-pc-windows-msvc
            runner: windows-2025
            suffix: .exe
            # It needs no Visual C++ runtime, and its main thread has as much stack as on Unix.
            flags: -Ctarget-feature=+crt-static -Clink-arg=-STACK:8388608
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/ai-memory${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build against glibc 2.28
        if: runner.os == 'Linux'
        run: >-
          docker run --rm --user "$(id -u)" --volume "$PWD:/src" --workdir /src
          --volume "$(rustc --print sysroot):/rust:ro" --env RUSTC=/rust/bin/rustc --env CARGO_HOME=/tmp/cargo
          "quay.io/pypa/manylinux_2_28_$(uname -m)"
          /rust/bin/cargo build --release --locked --target "$TARGET"
      - name: Build
        if: runner.os != 'Linux'
        run: cargo build --release --locked --target "$TARGET"
        env:
          RUSTFLAGS: ${{ matrix.flags }}
          AWS_LC_SYS_PREBUILT_NASM: "1"
      - name: Store, and recall by meaning
        run: |
          "$BINARY" store -T Pets -c "Our puppy sleeps all day."
          "$BINARY" recall --json "tired dog" | jq -e '.memories[0].title == "Pets"'
      - run: deploy/packages/archive.sh "$BINARY" "$TARGET" dist
      - name: Make the deb and the rpm
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq rpm
          deploy/packages/linux.sh "$BINARY" "$MAINTAINER" dist
        env:
          MAINTAINER: ${{ vars.PACKAGE_MAINTAINER || github.repository_owner }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  sdks:
    needs: names
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sdk/build.sh dist
      - uses: actions/upload-artifact@v7
        with:
          name: sdks
          path: dist
          if-no-files-found: error

  image:
    needs: [names, test, build]
    strategy:
      matrix:
        include:
          - { processor: x86_64, runner: ubuntu-24.04 }
          - { processor: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      TAG: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.processor }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: ${{ matrix.processor }}-unknown-linux-gnu
          path: dist
      - name: Build, and recall with the image's model
        run: |
          mkdir context && tar -xzf dist/*.tar.gz -C context
          docker build --file Dockerfile --build-arg PREBUILT=ai-memory --tag "$TAG" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" context
          run() { docker run --rm --read-only --network none --volume store:/var/lib/ai-memory "$TAG" "$@"; }
          run store --agent-id ana -T Pets -c "Our puppy sleeps all day."
          run recall --agent-id ana --json "tired dog" | jq -e '.memories[0].title == "Pets"'
      - name: Push
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$TAG"
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    needs: [names, image, sdks]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: deploy/packages/assemble.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/v$VERSION" "$IMAGE" dist
      - name: Publish the image, the chart and the files
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{x86_64,aarch64}
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/ai-memory-$VERSION.tgz" "oci://$IMAGE/charts"
          gh release create "v$VERSION" dist/* --verify-tag --generate-notes --prerelease="$IS_PRERELEASE"
        env:
          GH_TOKEN: ${{ github.token }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
