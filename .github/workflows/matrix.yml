name: Matrix

# Not for pull requests, whose code would run on our own machines.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  cpu:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
        cell: [cpu 1/3, cpu 2/3, cpu 3/3, devices 1/1]
        include:
          - { python: "3.12", cell: libraries 1/1 }
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      HERMETIC_PYTHON_VERSION: ${{ matrix.python }}
    steps:
      - uses: actions/checkout@v6
      - run: ci/matrix ${{ matrix.cell }}

  gpu:
    if: vars.HAS_GPU_RUNNERS == 'true'
    strategy:
      fail-fast: false
      matrix:
        suite: [cuda, rocm]
        shard: [1/2, 2/2]
    runs-on: [self-hosted, "${{ matrix.suite }}"]
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
      - run: ci/matrix ${{ matrix.suite }} ${{ matrix.shard }}
