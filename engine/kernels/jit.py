"""Declare kernels, compile them once per install, and load each on its first call."""

import functools
import hashlib
import itertools
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import filelock
import numba
import numpy as np
import platformdirs
from numba.core.caching import FunctionCache

Array = np.ndarray[Any, np.dtype[Any]]

_SOURCES = Path(__file__).parent
_SHARED_SOURCES = (_SOURCES / "jit.py", _SOURCES / "intrinsics.py")
# Kernels allocate nothing, so they need no runtime to count references to their arrays.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_KERNELS: list[_Kernel] = []
_LOADING = threading.RLock()


def kernel[**P, R](parameters: str, **variants: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare a kernel and every signature that it has.

    `parameters` lists NumPy type codes: `i8` is a scalar, `in i8` an array that is only read, and
    `out i8` one that is written. A letter stands for each of its `variants` in turn.
    """

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        _KERNELS.append(_Kernel(function, parameters, variants))
        return cast("Callable[P, R]", _KERNELS[-1])

    return declare


def inline[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Declare a piece of a kernel. Only `intrinsics` may share pieces between modules."""
    return cast("Callable[P, R]", numba.njit(function, forceinline=True, **_OPTIONS))


@functools.cache
def compile_all() -> None:
    """Fill the on-disk cache, unless this install has done so already."""
    done = _cache_directory() / f"compiled-{_fingerprint(sorted(_SOURCES.glob('*.py')))}"
    if done.exists():
        return
    # Numba writes its cache without a lock, and two writers can pair a signature with wrong code.
    with _LOADING, filelock.FileLock(_cache_directory() / "lock"):
        if not done.exists():
            print("tephra: compiling kernels, once for this install ...", file=sys.stderr)
            for each in _KERNELS:
                each.load()
            done.touch()


def load_all() -> None:
    """Load every kernel now, so that no query waits for one."""
    compile_all()
    for each in _KERNELS:
        each.load()


class _Kernel:
    def __init__(self, function: Any, parameters: str, variants: dict[str, str]) -> None:
        self._function, self._parameters, self._variants = function, parameters, variants
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            compile_all()
            self.load()
        return self._compiled(*arguments)

    def load(self) -> None:
        with _LOADING:
            if self._compiled is not None:
                return
            compiled = numba.njit(self._function, nogil=True, **_OPTIONS)
            compiled._cache = _Cache(self._function)
            for signature in self._signatures():
                compiled.compile(signature)
            compiled.disable_compile()
            self._compiled = compiled

    def _signatures(self) -> list[tuple[Any, ...]]:
        choices = itertools.product(*(codes.split() for codes in self._variants.values()))
        bindings = (dict(zip(self._variants, choice, strict=True)) for choice in choices)
        return [
            tuple(_numba_type(parameter, binding) for parameter in self._parameters.split(","))
            for binding in bindings
        ]


class _Cache(FunctionCache):  # type: ignore[misc]
    """Machine code in Tephra's own folder, which loads without the compiler."""

    def __init__(self, function: Any) -> None:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_directory())
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = theirs

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which takes longer than most queries.
        return self._load_overload(signature, context)


def _numba_type(parameter: str, binding: dict[str, str]) -> Any:
    *direction, code = parameter.split()
    element = numba.from_dtype(np.dtype(binding.get(code, code)))
    if not direction:
        return element
    return numba.types.Array(element, 1, "C", readonly=direction == ["in"])


@functools.cache
def _cache_directory() -> Path:
    # Numba notices an edit to a kernel's own file, but not one to the pieces that it inlines.
    name = f"kernels-{_fingerprint(_SHARED_SOURCES)}"
    root = os.environ.get("TEPHRA_CACHE_DIR") or platformdirs.user_cache_dir("tephra")
    try:
        (Path(root) / name).mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="tephra-"))
    return Path(root) / name


def _fingerprint(sources: Iterable[Path]) -> str:
    stamps = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in sources]
    described = repr((sys.version, numba.__version__, stamps))
    return hashlib.sha256(described.encode()).hexdigest()[:16]
