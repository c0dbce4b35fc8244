"""Integer codes for values, and for the items that agree in several columns."""

import numpy as np
import pandas as pd

from latentia.arrays import Array

_GLIMPSE = 256


def small_codes(values: Array, most: int = 126) -> tuple[Array, range] | None:
    """For whole numbers within `most` of one another, which need no hash table: each one's place
    in their range, from 1 up with 0 for NaN, and that range."""
    if values.dtype.kind not in "if" or not len(values):
        return None
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if not (abs(low) < 2**20 and high - low < most and low.is_integer()):
        return None
    before = np.int32(low - 1)
    if values.dtype.kind == "f":
        filled = np.fmax(values, before)
        if not ((values := filled.astype(np.int32)) == filled).all():
            return None
    return values.astype(np.int8) - before.astype(np.int8), range(int(low), int(high) + 1)


def number_codes(values: Array) -> tuple[Array, Array]:
    """Each number's place among the distinct ones, with -1 for NaN, and those in order."""
    if (small := small_codes(values)) is None:
        return pd.factorize(values, sort=True)
    codes, span = small
    seen = np.flatnonzero(np.bincount(codes, minlength=len(span) + 1)[1:])
    places = np.full(len(span) + 1, -1, np.int16)
    places[1 + seen] = np.arange(len(seen))
    return places.take(codes), seen + float(span.start)


def pattern_keys(arrays: list[Array]) -> Array | None:
    """One integer per item, equal where all arrays agree; None if a column of floats hardly ever
    repeats. Integers narrower than 64 bits are codes, from -1 up."""
    if len(arrays) == 1 and arrays[0].dtype == np.int64 and arrays[0].ndim == 1:
        return arrays[0]
    codes = []
    # Floats come first, as they may end the loop early.
    for array in sorted(arrays, key=lambda array: array.dtype.kind != "f"):
        for column in array.reshape(len(array), -1).T:
            glimpse = column[:_GLIMPSE]
            if column.dtype.kind == "f" and 2 * len(np.unique(glimpse)) > len(glimpse):
                return None
            coded = column.dtype.kind != "f" and column.dtype != np.int64
            codes.append(column if coded else (small_codes(column) or pd.factorize(column))[0])
    return combined(codes)


def combined(codes: list[Array]) -> Array:
    """One integer per item, equal where all these columns of codes agree."""
    keys, span = np.zeros(len(codes[0]), np.int64), 1
    for word, radix in _words(codes):
        if span * radix >= 2**62:
            keys, span = pd.factorize(keys)[0], len(keys)
        keys *= radix
        keys += word
        span *= radix
    return keys


def _words(codes: list[Array]) -> list[tuple[Array, int]]:
    """Neighbouring columns as one, with its radix, while they fit in 16 bits: NumPy is some five
    times as fast on those as on 64."""
    words = list[tuple[Array, int]]()
    for column in codes:
        radix = int(column.max(initial=0)) + 2
        if words and words[-1][1] * radix < 2**15:
            word, span = words[-1]
            word = word.astype(np.int16, copy=False) * np.int16(radix) + column.astype(np.int16)
            words[-1] = word, span * radix
        else:
            words.append((column, radix))
    return words


def distinct(keys: Array) -> tuple[Array, Array]:
    """The first item with each key, in order of appearance, and each item's place among those."""
    inverse, found = pd.factorize(keys)
    first = np.empty(len(found), np.int64)
    first[inverse[::-1]] = np.arange(len(keys) - 1, -1, -1)
    return first, inverse
