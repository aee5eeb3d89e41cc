"""Compare what someone has typed with names, whatever the letter case, accents and spaces."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")
# Unicode does not take these letters apart.
_PLAIN = str.maketrans("øłđħ\u0131\u2019", "oldhi'") | str.maketrans({"æ": "ae", "œ": "oe"})


def folded(text: str) -> str:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_PLAIN)
    return " ".join(text.lower().split())


def closeness(wanted: str, service: str, name: str | None) -> int:
    """Return 0 unless the service has every word of the folded text, and more for a better fit."""
    spellings = folded(service), folded(name or "")
    both = " ".join(spellings)
    if not all(word in both for word in wanted.split()):
        return 0
    return 1 + any(one.startswith(wanted) for one in spellings) + (wanted in spellings)
