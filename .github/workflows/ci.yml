name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.versions }} versions
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { versions: oldest, python: "3.11", torch: "torch==2.6.*" }
          - { versions: newest, python: "3.14", torch: torch }
    env:
      TORCH: ${{ matrix.torch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Hold the libraries to their oldest supported versions
        if: matrix.versions == 'oldest'
        run: |
          python .ci/oldest.py > "$RUNNER_TEMP/oldest.txt"
          echo "PIP_CONSTRAINT=$RUNNER_TEMP/oldest.txt" >> "$GITHUB_ENV"
      - run: .ci/run
