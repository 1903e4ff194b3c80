"""Read numbers, dates and times from strings."""

from typing import Any

from engine.kernels.intrinsics import i64, u64
from engine.kernels.jit import Array, inline, kernel

LIMB_DIGITS = 18
LIMBS = 3

# The rows of the table that `read_moments` fills.
YEAR, MONTH, DAY, NANOS, OFFSET, ZONE, FORM = range(7)
MALFORMED, DATED, CLOCK_ONLY = range(3)

# The steps of a format. Each has two parameters and a row of the table to write to.
LITERAL, BLANKS, NUMBER, FRACTION, WORD, UTC_OFFSET = range(6)

_PLUS, _MINUS, _POINT, _COLON, _UNDERSCORE, _SLASH, _BACKSLASH, _SPACE = b"+-.:_/\\ "
_B, _C, _E, _T, _X, _Z = b"bcetxz"
_OPEN, _CLOSE = b"()"
_LOWER = 32


@inline
def _byte(data: Any, place: Any, end: Any) -> Any:
    return i64(data[u64(place)]) if place < end else 0


@inline
def _is_digit(byte: Any) -> Any:
    return u64(byte - 48) < u64(10)


@inline
def _is_blank(byte: Any) -> Any:
    return byte == _SPACE or u64(byte - 9) < u64(5)


@inline
def _trimmed(data: Any, start: Any, end: Any) -> Any:
    while _is_blank(_byte(data, start, end)):
        start += 1
    while end > start and _is_blank(i64(data[u64(end - 1)])):
        end -= 1
    return start, end


@inline
def _number(data: Any, place: Any, end: Any, most: Any) -> Any:
    """The value of up to `most` digits, or -1 if there are none, and the place after them."""
    value, start, end = 0, place, min(end, place + most)
    while _is_digit(_byte(data, place, end)):
        value = 10 * value + data[u64(place)] - 48
        place += 1
    return value if place > start else -1, place


@inline
def _nanos(data: Any, place: Any, end: Any) -> Any:
    value, weight = 0, 10**8
    while _is_digit(_byte(data, place, end)):
        value += weight * (data[u64(place)] - 48)
        weight //= 10
        place += 1
    return value, place


@inline
def _utc_offset(data: Any, place: Any, end: Any) -> Any:
    """The seconds of Z, +HH, +HHMM or +HH:MM:SS, and the place after it."""
    sign, seconds = _byte(data, place, end), 0
    if sign | _LOWER == _Z:
        return 0, place + 1
    if sign != _PLUS and sign != _MINUS:
        return 0, place
    for unit in (3600, 60, 1):
        start = place + (unit == 3600 or _byte(data, place, end) == _COLON)
        value, stop = _number(data, start, end, 2)
        if stop != start + 2:
            break
        seconds, place = seconds + unit * value, stop
    return -seconds if sign == _MINUS else seconds, place


@inline
def _digit_run(data: Any, place: Any, end: Any) -> Any:
    """How many digits follow, with single underscores between them, and the place after them."""
    count = 0
    while _is_digit(_byte(data, place, end)):
        count += 1
        place += 1
        place += _byte(data, place, end) == _UNDERSCORE and _is_digit(_byte(data, place + 1, end))
    return count, place


@inline
def _in_base(data: Any, start: Any, end: Any, base: Any) -> Any:
    value = 0
    for place in range(start, end):
        byte = i64(data[u64(place)])
        digit = byte - 48 if _is_digit(byte) else (byte | _LOWER) - 87 if byte > 64 else base
        if byte != _UNDERSCORE or place == start or place == end - 1:
            if digit >= base or value > (2**63 - 1 - digit) // base:
                return -1
            value = value * base + digit
    return value


@kernel("in i8, in u1, i8, i8, out i8, out b1")
def read_exact(
    offsets: Array, data: Array, scale: int, room: int, limbs: Array, valid: Array
) -> None:
    """Each number times 10^scale, rounded, in `LIMBS` rows of signed limbs, which start as 0.

    A decimal has `room` for so many digits before the point, whatever the exponent. An integer,
    for which it is -1, may also be written as 0x1F or 0b11.
    """
    rows = len(valid)
    for row in range(rows):
        start, end = _trimmed(data, offsets[row], offsets[row + 1])
        first, second = _byte(data, start, end), _byte(data, start + 1, end) | _LOWER
        if room < 0 and first == 48 and second in (_X, _B) and start + 2 < end:
            limbs[row] = _in_base(data, start + 2, end, 16 if second == _X else 2)
            valid[row] = limbs[row] >= 0
            continue
        sign = -1 if first == _MINUS else 1
        start += first in (_MINUS, _PLUS)
        whole, stop = _digit_run(data, start, end)
        fraction, exponent = 0, 0
        if _byte(data, stop, end) == _POINT:
            fraction, stop = _digit_run(data, stop + 1, end)
        place, fits = stop, whole + fraction > 0
        if _byte(data, stop, end) | _LOWER == _E:
            mark = _byte(data, stop + 1, end)
            exponent, place = _number(data, stop + 1 + (mark in (_MINUS, _PLUS)), end, 9)
            fits &= exponent >= 0
            exponent = -exponent if mark == _MINUS else exponent
        valid[row] = fits and place == end
        # `left` counts the digits down to the point; a limb is complete at each multiple of 18.
        left, limb = whole + exponent + scale, 0
        for place in range(start, stop):
            digit = i64(data[u64(place)]) - 48
            if u64(digit) < u64(10):
                if digit and 0 <= room < left - exponent - scale:
                    valid[row] = False
                if left <= 0:
                    limbs[row] += sign * (left == 0 and digit >= 5)
                    break
                left -= 1
                limb = 10 * limb + digit
                if left >= LIMBS * LIMB_DIGITS:
                    valid[row] &= digit == 0
                elif left == 0 or left == LIMB_DIGITS or left == 2 * LIMB_DIGITS:
                    limbs[left // LIMB_DIGITS * rows + row], limb = sign * limb, 0
        if limb and left < LIMBS * LIMB_DIGITS:
            limbs[left // LIMB_DIGITS * rows + row] = sign * limb * 10 ** (left % LIMB_DIGITS)


@inline
def _clock(data: Any, place: Any, end: Any) -> Any:
    """The nanoseconds of HH:MM[:SS[.fraction]], or -1, and the place after it."""
    hour, place = _number(data, place, end, 9)
    if not 0 <= hour <= 24 or _byte(data, place, end) != _COLON:
        return -1, place
    minute, place = _number(data, place + 1, end, 2)
    second, nanos = 0, 0
    if _byte(data, place, end) == _COLON:
        second, place = _number(data, place + 1, end, 2)
        second = max(second, 0) if place == end else second
        if _byte(data, place, end) == _POINT:
            nanos, place = _nanos(data, place + 1, end)
    nanos += ((hour * 60 + minute) * 60 + second) * 10**9
    return nanos if 0 <= minute < 60 and 0 <= second < 60 and nanos <= 86_400 * 10**9 else -1, place


@kernel("in i8, in u1, out i8")
def read_moments(offsets: Array, data: Array, table: Array) -> None:
    """Dates, times and timestamps in ISO order. ZONE is where a zone's name starts, if not 0."""
    rows = len(offsets) - 1
    for row in range(rows):
        start, end = _trimmed(data, offsets[row], offsets[row + 1])
        negative = _byte(data, start, end) == _MINUS
        year, place = _number(data, start + negative, end, 7)
        mark, form = _byte(data, place, end), DATED
        if mark == _COLON:
            place, form = start, CLOCK_ONLY
        elif year >= 0 and mark in (_MINUS, _SLASH, _BACKSLASH, _SPACE):
            table[MONTH * rows + row], place = _number(data, place + 1, end, 2)
            if _byte(data, place, end) != mark:
                continue
            table[DAY * rows + row], place = _number(data, place + 1, end, 2)
            if _byte(data, place + 1, end) == _OPEN and _byte(data, place + 4, end) == _CLOSE:
                is_bc = data[place + 2] | _LOWER == _B and data[place + 3] | _LOWER == _C
                if negative or year == 0 or not is_bc:
                    continue
                year, place = 1 - year, place + 5
            table[YEAR * rows + row] = -year if negative else year
            if place < end:
                if data[u64(place)] != _SPACE and data[u64(place)] != _T - _LOWER:
                    continue
                place = _trimmed(data, place + 1, end)[0]
                if place == end:
                    continue
        else:
            continue
        if place < end:
            table[NANOS * rows + row], place = _clock(data, place, end)
            table[OFFSET * rows + row], place = _utc_offset(data, place, end)
            if _byte(data, place, end) == _SPACE:
                table[ZONE * rows + row], place = place + 1, end
        if place == end and table[NANOS * rows + row] >= 0:
            table[FORM * rows + row] = form


@kernel("in i8, in u1, in i8, in i8, in u1, out i8, out b1")
def read_formatted(
    offsets: Array,
    data: Array,
    steps: Array,
    word_offsets: Array,
    words: Array,
    table: Array,
    valid: Array,
) -> None:
    """Follow `steps` through each string. `words` are in lower case."""
    rows = len(valid)
    for row in range(rows):
        place, end = _trimmed(data, offsets[row], offsets[row + 1])
        for step in range(0, len(steps), 4):
            kind, first, second, start = steps[step], steps[step + 1], steps[step + 2], place
            value = 0
            if kind == LITERAL:
                place += _byte(data, place, end) == first
            elif kind == BLANKS:
                place = _trimmed(data, place, end)[0]
            elif kind == NUMBER:
                value, place = _number(data, place, end, first)
            elif kind == FRACTION:
                value, place = _nanos(data, place, min(end, place + first))
            elif kind == UTC_OFFSET:
                value, place = _utc_offset(data, place, end)
            else:
                for word in range(first, second):
                    at, size, same = word_offsets[word], word_offsets[word + 1], 0
                    while at < size and _byte(data, start + same, end) | _LOWER == words[at]:
                        at, same = at + 1, same + 1
                    if at == size:
                        value, place = word - first + 1, start + same
                        break
            if place == start:
                place = -1
                break
            if kind > BLANKS:
                table[steps[step + 3] * rows + row] = value
        valid[row] = place == end
