"""One version of the code: how its suite is started so that it imports that version, and the proof that it did."""

import importlib.util
import json
import os
import shlex
import site
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass, field
from pathlib import Path

from scaleup import text
from scaleup.errors import InputError
from scaleup.gate import turns
from scaleup.gate.repository import clean_environment
from scaleup.gate.turns import Note, Orders

PLUGIN = "scaleup_gate_turns"
#: A package in a folder whose name starts like this is not the project's own.
_NOT_SOURCE = ("test", "bench", "doc", "example", "vendor", "third", ".")


@dataclass
class Side:
    #: What messages call it.
    name: str
    home: Path
    #: The user's own tree, and where in it the gate was started.
    original: Path
    subfolder: Path
    commit: dict[str, object]
    python: str = sys.executable
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def tree(self) -> Path:
        return self.home / "tree"

    @property
    def rounds(self) -> Path:
        return self.home / "rounds"

    @property
    def last_words(self) -> str:
        lines = (self.home / "output").read_text(errors="replace").strip().splitlines()
        errors = [line for line in lines if "error" in line.lower()]
        return text.printable((errors or lines or ["no output"])[-1], 300)

    def prepare(self, install: str | None) -> None:
        """With a command, the side gets a virtual environment that sees the user's packages after its own."""
        self.rounds.mkdir()
        inherited = [self._own(Path(entry)) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        if install is None:
            self.variables["PYTHONPATH"] = os.pathsep.join(map(str, [*self._roots(), *inherited, self.home.parent]))
            return
        environment = self.home / "venv"
        venv.create(environment, symlinks=True)
        self.python = str(environment / "bin/python")
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))
        users = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
        lines = [*map(str, self._roots()), *(f"import site; site.addsitedir({folder!r})" for folder in users)]
        (packages / "zz_scaleup_gate.pth").write_text("\n".join(lines) + "\n", encoding="utf-8")
        for name in ("pip", "pip3"):  # or the command would find the user's, and install there
            (environment / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(self.python)} -m pip "$@"\n')
            (environment / "bin" / name).chmod(0o755)
        self.variables = {
            "PYTHONPATH": os.pathsep.join(map(str, [*inherited, self.home.parent])),
            "PATH": os.pathsep.join([str(environment / "bin"), os.environ.get("PATH", "")]),
            "VIRTUAL_ENV": str(environment),
        }

    def start(self, command: list[str], more_variables: dict[str, str]) -> subprocess.Popen[bytes]:
        """In a process group of its own."""
        environment = {
            name: value for name, value in clean_environment().items() if not name.startswith("PYTEST_XDIST")
        }
        environment |= self.variables | more_variables | {"PYTHONDONTWRITEBYTECODE": ""}
        folder = self.tree / self.subfolder
        if not folder.is_dir():
            raise InputError(f"{self.name} has no folder {self.subfolder}: run the gate from the repository's root")
        with (self.home / "output").open("wb") as output:
            return subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def start_suite(
        self, arguments: list[str], saved: Path, pair: int, only: list[str] | None, machine: dict[str, object] | None
    ) -> subprocess.Popen[bytes]:
        """Pair 0 is a trial, which takes no turns. A pair shares its hash seed, which can move a timing."""
        note, file = self.home / "note.json", self.home / "orders.json"
        note.unlink(missing_ok=True)
        orders = Orders(takes_turns=pair > 0, only=only, machine=machine, commit=self.commit, note=str(note))
        file.write_text(json.dumps(orders), encoding="utf-8")
        own = [str(self._own(Path(word))) if word.startswith(str(self.original)) else word for word in arguments]
        command = [self.python, "-P", "-m", "pytest", "-p", PLUGIN, *own, f"--benchmark-json={saved}"]
        return self.start(
            command, {turns.ORDERS: str(file), "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", str(pair))}
        )

    def note(self) -> Note | None:
        """Of its last run. None if pytest did not get as far as that."""
        file = self.home / "note.json"
        return json.loads(file.read_text(encoding="utf-8")) if file.exists() else None

    def prove_own_code(self, note: Note) -> None:
        own_names = {path.stem for root in self._roots() for path in root.glob("*.py")} | self._packages().keys()
        installed = [Path(folder).resolve() for folder in (sys.prefix, sys.base_prefix, *site.getsitepackages())]
        installed = [folder for folder in installed if not self.original.is_relative_to(folder)]
        for module, name in note["modules"].items():
            file, top = (self.tree / self.subfolder / name).resolve(), module.partition(".")[0]
            if file.is_relative_to(self.home) or file.parent == self.home.parent:
                continue
            is_the_users = file.is_relative_to(self.original) and not any(map(file.is_relative_to, installed))
            if is_the_users or (top in own_names and top not in sys.stdlib_module_names):
                raise InputError(
                    f"{self.name} did not run its own code: {text.listed([module])} was loaded from {file}. "
                    "Uninstall that, or build each side with --install COMMAND"
                )

    def _own(self, path: Path) -> Path:
        """The same place in this side's tree, if it is in the user's."""
        path = path.resolve()
        if not path.is_relative_to(self.original):
            return path
        own = self.tree / path.relative_to(self.original)
        return own if own.exists() or not path.exists() else path

    def _packages(self) -> dict[str, Path]:
        """Those at the top of the tree or one folder down, with the folder that each is imported from."""
        found = {}
        for marker in [*self.tree.glob("*/*/__init__.py"), *self.tree.glob("*/__init__.py")]:
            package, root = marker.parent, marker.parent.parent
            is_inner = root != self.tree and ((root / "__init__.py").exists() or root.name.startswith(_NOT_SOURCE))
            if not is_inner and package.name.isidentifier():
                found[package.name] = root
        return found

    def _roots(self) -> list[Path]:
        """Where the project is imported from: the usual places, and wherever this interpreter finds it."""
        known = [self._own(Path(entry)) for entry in sys.path]
        known += [
            root for name, root in self._packages().items() if name in sys.modules or importlib.util.find_spec(name)
        ]
        roots = dict.fromkeys([self.tree / "src", self.tree / self.subfolder, self.tree, *known])
        return [root for root in roots if root.is_relative_to(self.tree) and root.is_dir()]
