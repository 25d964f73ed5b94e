name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
      - run: ci/nightly dist/nightly
      # This keeps the folder with the run. Nothing goes to a package registry.
      - uses: actions/upload-artifact@v7
        with:
          name: nightly
          path: dist/nightly
          retention-days: 14
