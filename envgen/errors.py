"""The error that commands show without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake that the user can fix. The message gives the cause, then the way out."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid one and all the others."""
    valid = list(choices)
    nearest = get_close_matches(name.lower(), valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(valid)}.")
