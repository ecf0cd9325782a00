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
      - run: make setup TORCH=cpu
      - uses: ./
        with:
          python: .venv/bin/python
          pytest-arguments: -p pytest_benchmark.plugin bench -m "not extra"
        env:
          PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"
