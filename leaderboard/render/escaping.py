"""Keep a record's text as text, in each format."""

import re

LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "·": r"$\cdot$",
    "†": r"$\dagger$",
    "–": r"\textendash{}",
}


def printable(text: str) -> str:
    """Spell out line breaks, terminal escapes and other invisible characters."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def markdown(text: str) -> str:
    # An underscore between letters is never emphasis, which keeps the metrics' names readable.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def latex(text: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so those past Latin-1 are given by code point."""
    pieces = (
        LATEX.get(each) or (each if each.isascii() or "À" <= each <= "ÿ" else f"(U+{ord(each):04X})")
        for each in printable(text)
    )
    return re.sub(r"-(?=-)", "-{}", "".join(pieces))


def spreadsheet(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from reading a cell as a formula."""
    text = printable(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
