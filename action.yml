name: scaleup gate
description: Fail a pull request that makes a pytest-benchmark suite slower. Set up Python and the project first.
inputs:
  pytest-arguments:
    description: Which benchmarks to run, such as `benchmarks -k "not slow"`.
    default: ""
  base:
    description: The revision to compare with. By default, the pull request's merge base, or the commit before a push.
    default: ""
  threshold:
    description: The smallest slowdown that counts, as a fraction.
    default: "0.05"
  install:
    description: A command that builds each side of a compiled package, such as `pip install .`.
    default: ""
  keep:
    description: A folder in which to keep the rounds, for `scaleup history`.
    default: ""
  python:
    description: The interpreter that runs the suite.
    default: python
runs:
  using: composite
  steps:
    # Everything reaches the script as a variable, so no text is ever read as shell code.
    - shell: bash
      env:
        GATE_ARGUMENTS: ${{ inputs.pytest-arguments }}
        GATE_BASE: ${{ inputs.base }}
        GATE_TARGET: ${{ github.event.pull_request.base.sha || github.event.before }}
        GATE_THRESHOLD: ${{ inputs.threshold }}
        GATE_INSTALL: ${{ inputs.install }}
        GATE_KEEP: ${{ inputs.keep }}
        GATE_PYTHON: ${{ inputs.python }}
      run: |
        if ! "$GATE_PYTHON" -P -c 'import scaleup.gate, pytest_benchmark' 2>/dev/null; then
          "$GATE_PYTHON" -m pip install --quiet "$GITHUB_ACTION_PATH" pytest-benchmark
        fi
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --unshallow origin
        fi
        base="${GATE_BASE:-$(git merge-base HEAD "${GATE_TARGET:-HEAD^}")}"
        flags=(--threshold "$GATE_THRESHOLD" --markdown "$GITHUB_STEP_SUMMARY")
        [ -z "$GATE_INSTALL" ] || flags+=(--install "$GATE_INSTALL")
        [ -z "$GATE_KEEP" ] || flags+=(--keep "$GATE_KEEP")
        exec "$GATE_PYTHON" -c '
        import os, shlex, sys
        command = [sys.executable, "-P", "-m", "scaleup", "gate", *sys.argv[1:], *shlex.split(os.environ["GATE_ARGUMENTS"])]
        os.execv(sys.executable, command)' "${flags[@]}" -- "$base"
