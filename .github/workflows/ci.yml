name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Cache the simulators
        uses: actions/cache@v4
        with:
          path: ~/.cache/hdcgen/tools
          key: simulators-${{ runner.os }}-${{ hashFiles('tools/simulators.py') }}
      - run: bash .ci/run
