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
    runs-on: ubuntu-latest
    container: debian:${{ matrix.debian }}
    timeout-minutes: 90
    steps:
      # Without git, the checkout is a plain archive.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/ci-job ${{ matrix.compiler }} reports
      - if: matrix.compiler == 'gcc' && matrix.debian == '12'
        run: scripts/lint
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports-${{ matrix.compiler }}-debian-${{ matrix.debian }}
          path: reports
  size:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          config: examples/shapes/whittle.json
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: size-reports
          path: whittle-reports
