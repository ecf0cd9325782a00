"""Set-up for `make bench-gpu`, and for any target on Colab. It uses the standard library alone.

`prepare.py base` adds what scaleup lacks to this interpreter. `prepare.py gpu VENV [EXTRA ...]` prints an interpreter
that has scaleup's libraries, torch and CuPy: this one if it has them or is Colab's, and otherwise the environment's.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[1]
BASE = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
#: A sweep does without these.
OPTIONAL = ("bs4", "plotly", "polars", "pyarrow", "ruptures")


def module_of(requirement: str) -> str:
    name = re.split(r"[^\w-]", requirement)[0].replace("-", "_")
    return "bs4" if name == "beautifulsoup4" else name


def output(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    return "" if done.returncode else done.stdout


def lacking(python: str, requirements: list[str]) -> list[str]:
    script = "import importlib.util, sys; print(*(m for m in sys.argv[1:] if not importlib.util.find_spec(m)))"
    absent = output(python, "-c", script, *map(module_of, requirements)).split()
    return [requirement for requirement in requirements if module_of(requirement) in absent]


def install(python: str, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "install", *arguments], stdout=sys.stderr, check=True)


def add_in_place(requirements: list[str]) -> None:
    """Everything that is installed is pinned where it is, so nothing is upgraded and no restart is needed."""
    if missing := lacking(sys.executable, requirements):
        installed = {package.name: package.version for package in reversed(list(metadata.distributions()))}
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
            pins.writelines(f"{name}=={version}\n" for name, version in installed.items())
            pins.flush()
            install(sys.executable, "-c", pins.name, *missing)


def cuda_major(python: str) -> int:
    """That of torch's CUDA, which CuPy's has to match; 0 for a CPU build."""
    return int(output(python, "-c", "import torch; print((torch.version.cuda or '0').split('.')[0])") or 0)


def gpu_interpreter(venv: Path, extras: list[str]) -> str:
    report = output("nvidia-smi") if shutil.which("nvidia-smi") else ""
    if not (driver := re.search(r"CUDA (?:\w+ )?Version: *(\d+)", report)):
        sys.exit("No NVIDIA GPU was found (on Colab: Runtime > Change runtime type). Use `make bench-cpu` without one.")
    wanted = [
        requirement for requirement in [*BASE, *extras, "torch", "cupy"] if module_of(requirement) not in OPTIONAL
    ]
    python = str(venv / "bin/python")
    if "COLAB_RELEASE_TAG" in os.environ:
        add_in_place([*BASE, *extras])
        return sys.executable
    for candidate in (python, sys.executable):
        if Path(candidate).exists() and not lacking(candidate, wanted):
            return candidate
    subprocess.run(["make", "setup", f"VENV={venv}", f"PYTHON={sys.executable}"], stdout=sys.stderr, check=True)
    newest, pins = int(driver[1]), str(ROOT / "constraints.txt")
    if newest < 12:
        sys.exit(f"The driver supports CUDA {newest}, and scaleup needs 12 or later: update the driver.")
    if not 0 < cuda_major(python) <= newest:  # a CPU build, or one too new for the driver
        index = f"https://download.pytorch.org/whl/{'cu126' if newest == 12 else 'cu130'}"
        install(python, "--force-reinstall", "-c", pins, "torch", "--index-url", index)
    install(python, "-c", pins, "-e", f"{ROOT}[cuda{cuda_major(python)}]")
    return python


if __name__ == "__main__":
    if sys.argv[1] == "gpu":
        print(gpu_interpreter(Path(sys.argv[2]), sys.argv[3:]))
    else:
        add_in_place(BASE)
