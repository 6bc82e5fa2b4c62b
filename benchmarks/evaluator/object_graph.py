"""Tells the user's code from libraries, and walks through all that a user's class or model refers to."""

import dis
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

OURS = ("baselines", "benchmarks", "envgen", "leaderboard")
LIBRARIES = (*OURS, "torch", "numpy")
"""These packages are never the user's, even where they are imported from a checkout."""
LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), "site-packages", "dist-packages")
OUR_FOLDERS = tuple(f"{Path(__file__).parents[2] / package}{os.sep}" for package in OURS)
PLAIN = (type(None), bool, int, float, complex, str, bytes)
BOOKKEEPING = ("_abc_impl",)


@cache
def is_users(module: str, file: str | None, package: str = "") -> bool:
    """Returns whether a module is the user's. The model's own `package` is, even where it is installed."""
    top = module.partition(".")[0]
    if top in LIBRARIES or not (file and file.endswith(".py")):
        return False
    return top == package or not is_library_file(file)


def is_library_file(path: str) -> bool:
    """Returns whether a file or folder belongs to Python, to an installed package or to CompWorld."""
    return any(folder in path for folder in LIBRARY_FOLDERS) or f"{path}{os.sep}".startswith(OUR_FOLDERS)


def memory_hash(root: object, most_numbers: int | None = None, opaque: tuple[type, ...] = ()) -> str:
    """Returns a hash of all that is `reachable`. Of a large array, about `most_numbers` are sampled."""
    digest = hashlib.sha256()
    for value in reachable(root, opaque=opaque):
        digest.update(repr(value if type(value) in PLAIN else type(value).__name__).encode())
        if is_array(value):
            # A sparse or a lazy tensor counts by its type, and so does another library's.
            with suppress(TypeError, ValueError, RuntimeError, AttributeError):
                digest.update(repr(tuple(value.shape)).encode() + _as_bytes(value, most_numbers))
    return digest.hexdigest()[:12]


def _as_bytes(array: Any, most: int | None) -> bytes:
    numbers = array.reshape(-1)
    numbers = numbers[:: 1 + len(numbers) // most] if most else numbers
    if hasattr(numbers, "detach"):
        numbers = numbers.detach().cpu()
        numbers = (numbers.cdouble() if numbers.is_complex() else numbers.double()).numpy()
    return bytes(numbers.tobytes())


def reachable(root: object, most: int | None = None, opaque: tuple[type, ...] = ()) -> Iterator[Any]:
    """Yields all the values and all the user's code that `root` holds or reads, always in the same order.

    At most `most` items are taken from each container, and none from an object of an `opaque` type.
    """
    home = (root if isinstance(root, type) else type(root)).__module__
    waiting: list[Any] = [root]
    seen: dict[int, tuple[int, Any]] = {}
    while waiting:
        value = waiting.pop()
        if type(value) is tuple:
            waiting += [*value[:most], len(value)]
        elif id(value) in seen:
            yield seen[id(value)][0]
        else:
            yield value
            if type(value) not in PLAIN and not issubclass(type(value), opaque):
                seen[id(value)] = len(seen), value  # Kept, so that no later object gets its id.
                waiting += _parts(value, home, most)


def _parts(value: Any, home: str, most: int | None) -> Iterator[Any]:
    """Yields what a value refers to directly. A library's functions and classes give only their names."""

    def is_own(module: str) -> bool:
        file = getattr(sys.modules.get(module), "__file__", None)
        return (
            is_users(module, file)
            or (module == home and home.partition(".")[0] not in OURS)
            or module == "__main__"
        )

    if isinstance(value, CodeType):
        yield value.co_code, value.co_consts, value.co_names, value.co_varnames
        yield from (sys.modules.get(name) for name in imported_modules(value) if is_own(name))
    elif isinstance(value, FunctionType) and is_own(value.__globals__.get("__name__", "")):
        yield value.__code__, value.__defaults__, value.__kwdefaults__
        yield from _globals_read(value.__code__, value.__globals__)
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # It is not yet filled.
                yield cell.cell_contents
    elif isinstance(value, FunctionType):
        yield value.__name__, getattr(value, "__wrapped__", None)
    elif isinstance(value, type) and is_own(value.__module__):
        # A pydantic model keeps its defaults apart from its attributes.
        fields = [
            (each.default, each.default_factory) for each in getattr(value, "model_fields", {}).values()
        ]
        yield value.__name__, value.__bases__, _members(value), fields
    elif isinstance(value, type):
        yield value.__module__, value.__qualname__
    elif isinstance(value, ModuleType):
        yield _members(value) if is_own(value.__name__) else value.__name__
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, property):
        yield value.fget, value.fset
    elif type(value) in (list, dict):
        yield tuple(islice(value.items() if isinstance(value, dict) else value, most))
    elif isinstance(value, set | frozenset):  # Their order changes from one process to the next.
        yield sorted(map(repr, value))
    elif not is_array(value):
        yield from _as_pickled(value)


def _as_pickled(value: Any) -> Iterator[Any]:
    """Yields what pickle would store of a value, or its attributes if it cannot be pickled."""
    try:
        parts = [list(part) if isinstance(part, Iterator) else part for part in value.__reduce_ex__(4)]
    except Exception:
        parts = [getattr(value, "__dict__", None)]
    yield from parts
    if callable(value):
        yield getattr(value, "__dict__", {}).get("__wrapped__")


def is_array(value: Any) -> bool:
    return any(base.__name__ in ("Tensor", "ndarray") for base in type(value).__mro__)


def _members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    return [
        (name, value)
        for name, value in sorted(vars(owner).items())
        if name not in BOOKKEEPING and (not name.startswith("__") or isinstance(value, FunctionType))
    ]


def _globals_read(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """Yields the globals that the code reads. For `args.rate` that is the attribute alone, because a script
    may well change `args.seed` between its runs."""
    for step, following in pairwise(dis.get_instructions(code)):
        if step.opname == "LOAD_GLOBAL":
            value = namespace.get(step.argval)
            attributes = {} if isinstance(value, ModuleType) else getattr(value, "__dict__", {})
            yield attributes.get(following.argval, value) if following.opname == "LOAD_ATTR" else value
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_read(inner, namespace)


def imported_modules(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from imported_modules(inner)
