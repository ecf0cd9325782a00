"""Compiled kernels on disk. Each has a file of its own with a checksum, and a damaged one is compiled again."""

import hashlib
import pickle
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from types import FunctionType

import numba
from numba.core import caching, serialize
from numba.core.base import BaseContext


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, signature: object, context: BaseContext) -> object:
        """numba would first import its whole standard library, SciPy included: a third of a short process's time."""
        return self._load_overload(signature, context)


class _Files:
    """Stands in for numba's index and data files, which it trusts unchecked and which processes can overwrite."""

    def __init__(self, folder: Path, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def load(self, key: object) -> object:
        try:
            content = zlib.decompress(self._path(key).read_bytes())
        except (OSError, zlib.error):
            return None
        return pickle.loads(content)

    def save(self, key: object, kernel: object) -> None:
        unfinished = self._folder / f"{uuid.uuid4().hex}.partial"
        with suppress(OSError):  # a full disk costs the next process a compilation, and no more
            try:
                unfinished.write_bytes(zlib.compress(serialize.dumps(kernel), level=1))
                unfinished.replace(self._path(key))
            finally:
                unfinished.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        """The key has the kernel's signature and the processor that it was compiled for."""
        digest = hashlib.sha256(repr((key, numba.__version__)).encode()).hexdigest()
        return self._folder / f"{self._stem}.{digest[:16]}.nbc"
