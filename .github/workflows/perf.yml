name: performance
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          ref: ${{ github.event.pull_request.head.sha }}
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Compare with the merge base
        run: make perf-check BASE="$(git merge-base HEAD "$TARGET")" ARGS="--markdown $GITHUB_STEP_SUMMARY"
        env:
          TARGET: ${{ github.event.pull_request.base.sha }}
          TORCH: cpu
