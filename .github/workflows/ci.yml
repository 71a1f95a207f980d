name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        compiler: [gcc, clang]
        debian: ['12', '13']  # the oldest and the newest supported dependencies
    runs-on: ubuntu-24.04
    container: debian:${{ matrix.debian }}
    timeout-minutes: 90
    steps:
      # Without git, the checkout is a plain archive.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/ci-job ${{ matrix.compiler }} reports
      - if: matrix.compiler == 'gcc' && matrix.debian == '12'
        run: scripts/lint
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: reports-${{ matrix.compiler }}-debian-${{ matrix.debian }}
          path: reports
  size:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          config: examples/shapes/whittle.json
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: size-reports
          path: whittle-reports
  android:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: scripts/demo
      # Nothing here runs an Android program, so the same gates are verified in a build for this machine.
      - run: >-
          build/bin/cc-build -m examples/shapes/shapes.onnx --allow-unverified -o android
          --toolchain "$ANDROID_NDK/build/cmake/android.toolchain.cmake" -DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM=24
      - name: Segments are aligned for pages of 16 KB
        run: test "$(readelf -lW android/lib/libwhittle.so | awk '$1 == "LOAD" {print $NF}' | sort -u)" = 0x4000
  apple:
    strategy:
      fail-fast: false
      matrix:
        system: [Darwin, iOS]
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v6
      - run: brew install highway
      # The commands need Linux. The runtime is a CMake project of its own, which takes stats from anywhere.
      - run: >-
          cmake -S runtime -B build -DCMAKE_SYSTEM_NAME=${{ matrix.system }} -DCMAKE_SYSTEM_PROCESSOR=arm64
          -DCMAKE_OSX_ARCHITECTURES=arm64 -DWHITTLE_HIGHWAY_DIR="$(brew --prefix highway)/include"
      - run: cmake --build build --parallel
