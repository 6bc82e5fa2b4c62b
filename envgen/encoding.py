"""Lets the commands print where the output's encoding is not UTF-8, as in a redirection on Windows."""

import codecs
import io
import sys

STAND_INS = {"↑": "^", "↓": "v", "±": "~", "–": "-", "·": "|", "×": "x", "…": ".", "†": "+"}
"""One character for one, so that a table's columns stay in line."""
HANDLER = "compworld"


def print_any_character() -> None:
    codecs.register_error(HANDLER, _replace)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=HANDLER)


def _replace(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if "\udc80" <= character <= "\udcff":  # A byte of a file's name, which a script may be reading.
        return character.encode(errors="surrogateescape"), error.start + 1
    return STAND_INS.get(character, ascii(character)[1:-1]), error.start + 1
