"""How often does the gate fail identical code, and catch a planted slowdown? `python bench/calibrate_gate.py [RUNS]`.

It works in a clone of HEAD. A plant makes one case's call spin for a further quarter of the time that it took.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from scaleup.harness.measuring.timing import timed

ROOT = Path(__file__).parents[1]
HOOK = "        return benchmark.pedantic(call,"
PLANT = """\
        if request.node.nodeid == {case!r}:
            import time

            def call(unplanted=call):
                start = time.perf_counter()
                result = unplanted()
                end = start + 1.25 * (time.perf_counter() - start) - 1e-7  # less what these lines cost
                while time.perf_counter() < end:
                    pass
                return result

"""


def main(runs=20):
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)

        def python(*arguments):
            return subprocess.run([sys.executable, *arguments], cwd=clone, capture_output=True, text=True)

        # Cases with a threshold of their own are not meant to catch this much.
        listing = python("-m", "pytest", "bench", "-q", "--collect-only", "-m", "not extra and not threshold").stdout
        cases, fixtures = [line for line in listing.splitlines() if "::" in line], Path(clone, "bench/conftest.py")
        original, false_alarms, caught, times = fixtures.read_text(), 0, 0, []
        assert HOOK in original
        for run in range(runs):
            for case in (None, cases[run % len(cases)]):
                fixtures.write_text(original.replace(HOOK, PLANT.format(case=case) + HOOK) if case else original)
                took, done = timed(lambda: python("bench/gate.py", "HEAD"))
                notable = [
                    " ".join(line.split()) for line in done.stdout.splitlines() if "::" in line and " same " not in line
                ]
                false_alarms += not case and done.returncode != 0
                caught += bool(case) and any(line.startswith("slower") and case in line for line in notable)
                times.append(took)
                print(
                    f"{case or 'identical'}: exit {done.returncode} in {took:.0f} s", *notable, sep="\n    ", flush=True
                )
    print(f"Identical code failed {false_alarms} of {runs} runs. The plant was caught in {caught} of {runs}.")
    print(f"A run took {min(times):.0f} to {max(times):.0f} s.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
