"""Install HEAD as users would, each time into a fresh environment outside the checkout. Run as `make install-check`."""

import argparse
import csv
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
#: Colab's image of August 2026, and this project's floors for the libraries whose versions there are not on record.
COLAB = (
    "numpy==2.1.3 scipy==1.16.3 numba==0.61.2 scikit-learn==1.6.1 statsmodels==0.14.6 matplotlib==3.10.0 psutil==5.9.5 "
    "torch==2.11.* pandas==2.2.* polars==1.35.* pyarrow==18.1.* rich==13.9.* typer==0.16.*"
)
PLUG_IN = {
    "pyproject.toml": '[project]\nname = "plug-in"\nversion = "1"\n'
    '[project.entry-points."scaleup.backends"]\nmine = "plug_in:fit"\n',
    "plug_in.py": "import numpy\ndef fit(X, y):\n    return tuple(numpy.polyfit(X[:, 0], y, 1))\n",
}


def run(*command, cwd, expect=()):
    print("$", *command, flush=True)
    done = subprocess.run(list(map(str, command)), cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode or not all(words in done.stdout for words in expect):
        sys.exit(f"{done.stdout[-8000:]}\nThat should have succeeded, and printed {expect}.")
    return done.stdout


def environment(python, folder, *requirements):
    run(python, "-m", "venv", folder, cwd=folder.parent)
    run(folder / "bin/pip", "install", *requirements, cwd=folder.parent)
    return folder / "bin"


def base_install(scratch, source):
    programs = environment(sys.executable, scratch / "venv", source)
    run(programs / "scaleup", "run", "quick", cwd=scratch, expect=["fused", "[peers]", "[torch]", "report.html"])
    run(
        programs / "scaleup",
        "fit",
        ROOT / "examples/cherry-trees.csv",
        "--y",
        "Volume",
        cwd=scratch,
        expect=["5.06586"],
    )
    (scratch / "plug").mkdir()
    for name, content in PLUG_IN.items():
        (scratch / "plug" / name).write_text(content)
    run(programs / "pip", "install", scratch / "plug", cwd=scratch)
    flags = "--backends", "mine", "--sizes", "1e3", "--features", "1", "--out", "plugged"
    run(programs / "scaleup", "run", *flags, cwd=scratch)
    with (scratch / "plugged/results.csv").open(newline="") as table:
        cells = [(row["backend"], row["status"]) for row in csv.DictReader(table)]
    if cells != [("mine", "ok")]:
        sys.exit(f"The plug-in should have given one right answer, but the cells are {cells}.")


def tests(scratch, python, pins):
    programs = environment(python, scratch / "venv", "-e", f"{scratch / 'clone'}[torch,peers,dask,excel,dev]", *pins)
    print(
        run(programs / "python", "-m", "pytest", "-q", "-n", "2", "--tb=short", cwd=scratch / "clone").splitlines()[-1]
    )


def floors():
    """The oldest release series that each requirement allows."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("torch", "peers", "dask", "excel", "dev")]
    requirements = [
        requirement.partition(";")[0] for group in [project["dependencies"], *extras] for requirement in group
    ]
    return [requirement.replace(">=", "==") + ".*" for requirement in requirements if ">=" in requirement]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "checks", nargs="*", default=["wheel", "git", "colab", "floors", "newest"], help="wheel git colab floors newest"
    )
    parser.add_argument("--colab-python", default="python3.13", help="Colab's version of Python")
    parser.add_argument("--newest-python", default="python3", help="the newest Python that torch supports")
    options = parser.parse_args()
    for check in options.checks:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            run("git", "clone", "-q", ROOT, "clone", cwd=scratch)
            match check:
                case "wheel":
                    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", "clone", cwd=scratch)
                    base_install(scratch, next((scratch / "dist").glob("*.whl")))
                case "git":
                    base_install(scratch, f"git+{ROOT.as_uri()}")
                case "colab":
                    tests(scratch, options.colab_python, COLAB.split())
                case "floors":
                    tests(scratch, sys.executable, floors())
                case "newest":
                    tests(scratch, options.newest_python, [])
                case _:
                    parser.error(f"unknown check {check}")
        print(f"{check}: passed\n", flush=True)


if __name__ == "__main__":
    main()
