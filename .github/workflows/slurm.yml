name: Several GPU nodes

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  slurm:
    if: vars.HAS_SLURM_RUNNER == 'true'
    runs-on: [self-hosted, slurm]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
      - run: ci/slurm_job cuda 2 8
