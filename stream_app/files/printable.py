"""This module makes users' text safe to print on a terminal."""


def printable(text: str) -> str:
    """Escape every character that a terminal could take for a command."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
