name: Presubmit

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: presubmit-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  presubmit:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - run: ci/presubmit
