def printable(text: str) -> str:
    """Users' text with whatever could steer a terminal escaped."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
