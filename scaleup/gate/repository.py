"""Copies of a revision and of the working tree. Nothing here writes to the user's repository."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from scaleup import text
from scaleup.errors import InputError

#: Build tools write these, git ignores them, and a package does not import without them.
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")
_SUBMODULE = "160000"


def clean_environment() -> dict[str, str]:
    """In a hook, git's own variables would point every command at the user's repository."""
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    return {name: value for name, value in os.environ.items() if name not in local} | {"GIT_OPTIONAL_LOCKS": "0"}


def _git(folder: Path, *arguments: str | Path, fault: str = "") -> str:
    command = ["git", "-C", folder, "-c", f"core.hooksPath={os.devnull}", *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, env=clean_environment())
    if done.returncode:
        raise InputError(fault or f"git {arguments[0]}: {text.printable(os.fsdecode(done.stderr), 300)}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _listed(folder: Path, *arguments: str) -> list[str]:
    return _git(folder, arguments[0], "-z", *arguments[1:]).split("\0")[:-1]


@dataclass(frozen=True)
class Repository:
    root: Path

    @staticmethod
    def around(folder: Path) -> "Repository":
        fault = f"{folder} is not in a git repository: run the gate in your project"
        root = Path(_git(folder, "rev-parse", "--show-toplevel", fault=fault)).resolve()
        if _git(root, "rev-parse", "--is-shallow-repository") == "true":
            raise InputError("this is a shallow clone: run `git fetch --unshallow`, or check out with fetch-depth: 0")
        return Repository(root)

    def commit(self, revision: str) -> str:
        fault = f"{text.listed([revision])} is no commit of this repository: check BASE, and fetch it"
        return _git(self.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}", fault=fault)

    def described(self, commit: str, is_dirty: bool = False) -> dict[str, object]:
        """As pytest-benchmark's `commit_info`. Changes that are not committed have the present time."""
        committed = _git(self.root, "show", "--no-patch", "--no-show-signature", "--format=%cI", commit)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return {"id": commit, "time": now if is_dirty else committed, "dirty": is_dirty}

    def changed_since(self, commit: str) -> list[str]:
        """The files of the working tree that differ from the commit's. `git diff` would refresh the index."""
        uncommitted = [entry[3:] for entry in _listed(self.root, "status", "--porcelain", "--no-renames", "-uno")]
        return uncommitted + _listed(self.root, "diff-tree", "-r", "--name-only", commit, "HEAD")

    def export(self, commit: str, tree: Path) -> None:
        """As a clone, because a build may ask git for its version."""
        _git(self.root, "clone", "--quiet", "--shared", "--no-checkout", "--", self.root, tree)
        _git(tree, "checkout", "--quiet", "--detach", commit)
        for entry in _listed(tree, "ls-files", "--stage"):
            details, _, name = entry.partition("\t")
            mode, own_commit, _ = details.split()
            if mode == _SUBMODULE and (self.root / name / ".git").exists():
                Repository(self.root / name).export(own_commit, tree / name)
        self._add_version_files(tree)

    def export_working_tree(self, tree: Path) -> None:
        """Its tracked files, and the others that git does not ignore."""
        _git(self.root, "clone", "--quiet", "--shared", "--no-checkout", "--", self.root, tree)
        _git(tree, "reset", "--quiet", self.commit("HEAD"))
        names = dict.fromkeys(_listed(self.root, "ls-files", "--cached", "--others", "--exclude-standard"))
        environments = tuple(name.removesuffix("pyvenv.cfg") for name in names if name.endswith("/pyvenv.cfg"))
        for name in names:
            source, target = self.root / name, tree / name
            if name.startswith(environments):
                continue
            if source.is_file() or source.is_symlink():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target, follow_symlinks=False)
            elif (source / ".git").exists() and not name.endswith("/"):
                Repository(source).export_working_tree(target)
        self._add_version_files(tree)

    def _add_version_files(self, tree: Path) -> None:
        for name in _listed(self.root, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"):
            target = tree / name
            if target.name in _VERSION_FILES and target.parent.is_dir() and not target.exists():
                shutil.copy(self.root / name, target)
