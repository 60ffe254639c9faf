name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements-dev.txt
      - name: Keep compiled kernels between runs
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/kernels
          # An entry is named after its code and its processor, so any earlier cache is safe.
          key: kernels-${{ matrix.python }}-${{ github.run_id }}
          restore-keys: kernels-${{ matrix.python }}-
      - name: Drop old kernels
        run: mkdir -p "$RUNNER_TEMP/kernels" && find "$RUNNER_TEMP/kernels" -type f -mtime +30 -delete
      - run: .ci/run
        env:
          NUMBA_CACHE_DIR: ${{ runner.temp }}/kernels
