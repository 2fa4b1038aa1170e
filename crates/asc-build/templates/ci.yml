name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Test the kernels on the simulator, and compare their snapshots
        run: cargo test

  report:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
      - name: Install asc-build
        run: |
          cargo install --locked @install@
      # A pull request is checked out as a merge, whose first parent is the branch that it goes into.
      - name: Report what changed in the generated code, and what it costs
        run: |
          base=$(git rev-parse --quiet --verify HEAD^ || git hash-object -t tree /dev/null)
          asc-build snapshot --check --base "$base" --report "$RUNNER_TEMP/kernels.md"
      - name: Publish the report as the job's summary
        if: ${{ !cancelled() }}
        run: |
          { cat "$RUNNER_TEMP/kernels.md" || echo "There is no report, since a kernel failed to build or to run its sample."; } >> "$GITHUB_STEP_SUMMARY"
