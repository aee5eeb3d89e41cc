"""This scanner finds the known fields in JSON objects, and checks each object's syntax.

It may give up on valid JSON, which the model then validates. It never accepts invalid JSON. Each
function takes a position and returns the one after what it read, or -1.
"""

import numpy as np

from workers.arrays import Bytes, Ints, bare_kernel

ABSENT, STRING, ESCAPED, INTEGER, NUMBER, TRUE, FALSE, OBJECT, ARRAY = range(9)
"""The form of a value. `null` is absent, and an integer is one that its digits spell."""

# One bit for each open bracket fits in a word.
_DEEPEST = 60
_LONGEST_INTEGER = 40
# Plain text is checked this many bytes at a time.
_STRIDE = 32
# The constants of the 64-bit FNV-1a hash, as signed integers.
_FNV_BASIS = 0xCBF29CE484222325 - (1 << 64)
_FNV_PRIME = 0x100000001B3
_QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _PLUS, _DOT, _ZERO, _NINE = b'"\\,:-+.09'
_BRACE, _END_BRACE, _BRACKET, _END_BRACKET, _E, _U = b"{}[]eu"
_TRUE, _FALSE, _NULL, _BLANKS = (
    np.frombuffer(word, np.uint8) for word in (b"true", b"false", b"null", b" \t\r\n")
)
_UNESCAPED = np.zeros(256, np.uint8)
_UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.full(256, -(1 << 20), np.int64)
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_IS_BLANK = np.isin(np.arange(256), _BLANKS)
_IS_PLAIN = ~np.isin(np.arange(256), [*range(32), _QUOTE, _BACKSLASH, *range(128, 256)])


@bare_kernel
def _byte(text: Bytes, at: int, end: int) -> int:
    return np.int64(text[np.uint64(at)]) if at < end else 0  # type: ignore[return-value]


@bare_kernel
def _blanks(text: Bytes, at: int, end: int) -> int:
    while _IS_BLANK[_byte(text, at, end)]:
        at += 1
    return at


@bare_kernel
def _digits(text: Bytes, at: int, end: int) -> int:
    start = at
    while _ZERO <= _byte(text, at, end) <= _NINE:
        at += 1
    return at if at > start else -1


@bare_kernel
def _number(text: Bytes, start: int, end: int) -> tuple[int, int]:
    first = start + (_byte(text, start, end) == _MINUS)
    is_zero = _byte(text, first, end) == _ZERO
    whole = at = first + 1 if is_zero else _digits(text, first, end)
    if at >= 0 and _byte(text, at, end) == _DOT:
        at = _digits(text, at + 1, end)
    if at >= 0 and _byte(text, at, end) | 32 == _E:
        sign = _byte(text, at + 1, end)
        at = _digits(text, at + 1 + ((sign == _MINUS) | (sign == _PLUS)), end)
    if at == whole and (at - start > _LONGEST_INTEGER or (is_zero and first > start)):
        return -1, ABSENT
    return at, INTEGER if at == whole else NUMBER


@bare_kernel
def _unit(text: Bytes, at: int, end: int) -> int:
    """The value of the escape \\uXXXX here, or below zero."""
    if _byte(text, at, end) != _BACKSLASH or _byte(text, at + 1, end) != _U:
        return -1
    unit = 0
    for i in range(2, 6):
        unit = unit * 16 + _HEX[_byte(text, at + i, end)]
    return unit


@bare_kernel
def _escape(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the position after an escape, and the code point that it stands for."""
    simple = _UNESCAPED[_byte(text, at + 1, end)]
    if simple:
        return at + 2, int(np.int64(simple))
    unit = _unit(text, at, end)
    if unit >= 0 and not 0xD800 <= unit < 0xE000:
        return at + 6, unit
    low = _unit(text, at + 6, end)
    if 0xD800 <= unit < 0xDC00 and 0xDC00 <= low < 0xE000:
        return at + 12, 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00)
    return -1, 0


@bare_kernel
def _character(text: Bytes, at: int, end: int) -> int:
    """Pass over a multi-byte character, by the Unicode standard's table of well-formed UTF-8."""
    first = _byte(text, at, end)
    second = _byte(text, at + 1, end)
    low = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
    high = 0x9F if first == 0xED else 0x8F if first == 0xF4 else 0xBF
    if not (0xC2 <= first <= 0xF4 and low <= second <= high):
        return -1
    size = 2 + (first >= 0xE0) + (first >= 0xF0)
    for i in range(2, size):
        if _byte(text, at + i, end) & 0xC0 != 0x80:
            return -1
    return at + size


@bare_kernel
def _strides(text: Bytes, at: int, end: int) -> int:
    """Pass over plain text many bytes at a time, in a loop that the processor can do at once."""
    while at + _STRIDE <= end:
        special = False
        for i in range(_STRIDE):
            byte = np.int8(text[np.uint64(at + i)])
            special |= (byte < 32) | (byte == _QUOTE) | (byte == _BACKSLASH)
        if special:
            break
        at += _STRIDE
    return at


@bare_kernel
def _string(text: Bytes, at: int, end: int) -> tuple[int, int]:
    form = STRING
    at = at + 1 if _byte(text, at, end) == _QUOTE else -1
    while at >= 0:
        stop = at + _STRIDE
        while at < stop and _IS_PLAIN[_byte(text, at, end)]:
            at += 1
        if at == stop:
            at = _strides(text, at, end)
            continue
        byte = _byte(text, at, end)
        if byte == _QUOTE:
            return at + 1, form
        if byte == _BACKSLASH:
            at = _escape(text, at, end)[0]
            form = ESCAPED
        else:
            at = _character(text, at, end)
    return -1, ABSENT


@bare_kernel
def _word(text: Bytes, at: int, end: int, word: Bytes) -> int:
    for i in range(len(word)):
        if _byte(text, at + i, end) != word[i]:
            return -1
    return at + len(word)


@bare_kernel
def _scalar(text: Bytes, at: int, end: int) -> tuple[int, int]:
    byte = _byte(text, at, end)
    if byte == _QUOTE:
        return _string(text, at, end)
    if byte == _TRUE[0]:
        return _word(text, at, end, _TRUE), TRUE
    if byte == _FALSE[0]:
        return _word(text, at, end, _FALSE), FALSE
    if byte == _NULL[0]:
        return _word(text, at, end, _NULL), ABSENT
    return _number(text, at, end)


@bare_kernel
def _colon(text: Bytes, at: int, end: int) -> int:
    if at < 0:
        return -1
    at = _blanks(text, at, end)
    return _blanks(text, at + 1, end) if _byte(text, at, end) == _COLON else -1


@bare_kernel
def _nested(text: Bytes, at: int, end: int) -> int:
    # This is a stack of bits: 1 for each open brace, and 0 for each open bracket.
    braces = 0
    depth = 0
    while at >= 0:
        byte = _byte(text, at, end)
        opens = (byte == _BRACE) | (byte == _BRACKET)
        if opens:
            braces = 2 * braces + (byte == _BRACE)
            depth += 1
            at += 1
        else:
            at = _scalar(text, at, end)[0]
        if at < 0 or depth > _DEEPEST:
            return -1
        at = _blanks(text, at, end)
        while _byte(text, at, end) == (_END_BRACE if braces & 1 else _END_BRACKET):
            if depth == 1:
                return at + 1
            braces >>= 1
            depth -= 1
            opens = False
            at = _blanks(text, at + 1, end)
        if not opens:
            if _byte(text, at, end) != _COMMA:
                return -1
            at = _blanks(text, at + 1, end)
        if braces & 1:
            at = _colon(text, _string(text, at, end)[0], end)
    return -1


@bare_kernel
def _value(text: Bytes, at: int, end: int) -> tuple[int, int]:
    byte = _byte(text, at, end)
    if (byte == _BRACE) | (byte == _BRACKET):
        return _nested(text, at, end), OBJECT if byte == _BRACE else ARRAY
    return _scalar(text, at, end)


@bare_kernel
def _field(text: Bytes, start: int, length: int, names: Ints) -> int:
    """Return the row of `names` that these bytes spell, or -1."""
    for field in range(len(names)):
        if names[field, 0] == length:
            same = True
            for i in range(length):
                same &= text[np.uint64(start + i)] == names[field, i + 1]
            if same:
                return field
    return -1


@bare_kernel
def _escaped_field(text: Bytes, start: int, length: int, names: Ints, scratch: Bytes) -> int:
    if length > len(scratch):
        return -1
    return _field(scratch, 0, _unescape(text, start, start + length, scratch, 0), names)


@bare_kernel
def _object(
    text: Bytes, at: int, end: int, names: Ints, out: tuple[Ints, Ints, Bytes], row: int
) -> bool:
    """Note where one object's known fields are, and say whether all of it could be read."""
    forms, spans, scratch = out
    at = _blanks(text, at, end)
    opener = _BRACE
    while _byte(text, at, end) == opener:
        key = _blanks(text, at + 1, end)
        at, form = _string(text, key, end)
        start = _colon(text, at, end)
        if start < 0:
            return False
        if form == STRING:
            field = _field(text, key + 1, at - key - 2, names)
        else:
            field = _escaped_field(text, key + 1, at - key - 2, names, scratch)
        at, form = _value(text, start, end)
        if at < 0:
            return False
        if field >= 0:
            quoted = _byte(text, start, end) == _QUOTE
            forms[field, row] = form
            spans[field, row, 0] = start + quoted
            spans[field, row, 1] = at - quoted
        at = _blanks(text, at, end)
        opener = _COMMA
    return opener == _COMMA and _is_last_brace(text, at, end)


@bare_kernel
def _is_last_brace(text: Bytes, at: int, end: int) -> bool:
    return _byte(text, at, end) == _END_BRACE and _blanks(text, at + 1, end) == end


@bare_kernel
def scan(
    text: Bytes, starts: Ints, ends: Ints, names: Ints, forms: Ints, spans: Ints, scratch: Bytes
) -> None:
    """Fill in the form and the span of each field in each message.

    Where the scanner gives up, all fields are absent. A row of `names` is a length and then that
    many bytes. `scratch` needs room for the longest name with every character escaped.
    """
    for row in range(len(starts)):
        if not _object(text, starts[row], ends[row], names, (forms, spans, scratch), row):
            for field in range(len(names)):
                forms[field, row] = ABSENT


@bare_kernel
def _hash_of_keys(text: Bytes, at: int, end: int) -> int:
    digest = _FNV_BASIS
    at = _blanks(text, at, end)
    opener = _BRACE
    while _byte(text, at, end) == opener:
        key = _blanks(text, at + 1, end)
        at = _string(text, key, end)[0]
        for i in range(key, at):
            digest = (digest ^ _byte(text, i, end)) * _FNV_PRIME
        start = _colon(text, at, end)
        at = _value(text, start, end)[0] if start >= 0 else -1
        if at < 0:
            return 0
        at = _blanks(text, at, end)
        opener = _COMMA
    return digest | 1 if opener == _COMMA and _is_last_brace(text, at, end) else 0


@bare_kernel
def hash_keys(text: Bytes, starts: Ints, ends: Ints, out: Ints) -> None:
    """Hash the sequence of each object's keys. The hash is 0 where `scan` gives up."""
    for row in range(len(starts)):
        out[row] = _hash_of_keys(text, starts[row], ends[row])


@bare_kernel
def gather(text: Bytes, forms: Ints, spans: Ints, offsets: Ints, out: Bytes) -> None:
    """Copy the values that are not absent one after another, with their escapes undone."""
    size = 0
    for row in range(len(forms)):
        at = spans[row, 0]
        end = spans[row, 1]
        if forms[row] == ESCAPED:
            size = _unescape(text, at, end, out, size)
        elif forms[row] != ABSENT:
            for i in range(end - at):
                out[np.uint64(size + i)] = text[np.uint64(at + i)]
            size += end - at
        offsets[row + 1] = size


@bare_kernel
def _unescape(text: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    while at < end:
        if text[at] != _BACKSLASH:
            out[size] = text[at]
            size += 1
            at += 1
            continue
        at, point = _escape(text, at, end)
        # UTF-8 has a leading byte that gives the length, and then `more` bytes of six bits each.
        more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
        out[size] = (0xFF80 >> more) & 0xFF | point >> 6 * more if more else point
        for i in range(1, more + 1):
            out[size + i] = 0x80 | (point >> 6 * (more - i)) & 0x3F
        size += more + 1
    return size


@bare_kernel
def short_numbers(text: Bytes, forms: Ints, spans: Ints, out: Ints) -> None:
    """Read the numbers that one exact division gives: up to 15 digits, with no sign or exponent."""
    for row in range(len(forms)):
        at = spans[row, 0]
        end = spans[row, 1]
        out[row] = np.nan
        if INTEGER <= forms[row] <= NUMBER and end - at <= 15:
            value = 0.0
            divisor = 1.0
            step = 1.0
            for i in range(at, end):
                digit = _byte(text, i, end) - _ZERO
                if 0 <= digit <= 9:
                    value = 10 * value + digit
                    divisor = divisor * step
                else:
                    step = 10.0 if digit == _DOT - _ZERO else np.nan
            out[row] = value / divisor
