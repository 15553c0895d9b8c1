name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_call:
    inputs:
      full:
        description: Whether to run .ci/full too
        type: boolean
        default: false

permissions:
  contents: read

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        step: [lint, tests]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: ${{ matrix.step }}
          save: ${{ github.ref == 'refs/heads/main' }}
      - run: .ci/run ${{ matrix.step }}

  full:
    if: inputs.full || github.event_name == 'schedule'
    strategy:
      fail-fast: false
      matrix:
        step: [slow_tests, deploy, agents, console, sdk, clients]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: tests
      - run: .ci/full ${{ matrix.step }}
