"""Kernels for items with few distinct answers, shared by the categorical, ordinal and count blocks.

Neighbouring items are bundled, and a table holds the density of every combination of a bundle's
answers in every class. A case then costs one lookup per bundle, and the statistics are tallied per
combination and folded back to items once per pass.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from latentia.arrays import Array, Codes, Ints, Matrix
from latentia.contracts import Call
from latentia.numerics.kernels import Kernel, helper
from latentia.numerics.lanes import (
    QUAD,
    WIDTH,
    add_to,
    load_quad,
    padded,
    splat_quad,
    store,
    transpose,
)
from latentia.numerics.records import Record, aligned, view

_LARGEST_TABLE = 256
_CASES_PER_ENTRY = 6


class Lookup(Record):
    """A block fills `factors` and calls `build_tables`; after `fold_tallies` it reads `tallies`.

    Both have a row for each answer to each item, from `item_starts[item]` on, with one more at the
    end for a missing answer where the item has any.
    """

    scratch = ("factors", "tallies", "tables", "table_tallies")

    codes: Codes  # bundles by cases
    bundle_starts: Ints  # each bundle's first item
    table_starts: Ints
    item_starts: Ints
    n_answers: Ints
    factors: Matrix
    tallies: Matrix
    tables: Matrix
    table_tallies: Matrix
    n_classes: int
    plain: int  # the factors are densities to multiply, not logs to add


def lookup_fields(
    answers: Sequence[Array], n_answers: Sequence[int], n_classes: int, span: int
) -> dict[str, Any]:
    """The fields of a `Lookup` for columns of answer codes, with -1 for missing."""
    n_cases = len(answers[0])
    limit = min(_LARGEST_TABLE, n_cases // _CASES_PER_ENTRY) if span >= 2 * WIDTH else 1
    radices = [n + int(column.min() < 0) for column, n in zip(answers, n_answers, strict=True)]
    bundle_starts, sizes = [0], [1]
    for item, radix in enumerate(radices):
        if item and sizes[-1] * radix > limit:
            bundle_starts.append(item)
            sizes.append(1)
        sizes[-1] *= radix
    bundle_starts.append(len(radices))
    codes = np.zeros((len(sizes), padded(n_cases)), np.uint16)
    for bundle, row in enumerate(codes[:, :n_cases]):
        for item in reversed(range(bundle_starts[bundle], bundle_starts[bundle + 1])):
            row *= radices[item]
            last = np.full_like(row, n_answers[item])  # against a number, `minimum` is not SIMD
            row += np.minimum(answers[item].astype(np.uint16), last)
    width = -(-n_classes // QUAD) * QUAD
    return {
        "codes": codes,
        "bundle_starts": np.array(bundle_starts),
        "table_starts": np.cumsum([0, *sizes]),
        "item_starts": np.cumsum([0, *radices]),
        "n_answers": np.array(n_answers),
        "factors": aligned(sum(radices), width),
        "tallies": aligned(sum(radices), width),
        "tables": aligned(sum(sizes), width),
        "table_tallies": aligned(sum(sizes), width),
        "n_classes": n_classes,
        "plain": 0,
    }


@helper
def build_tables(data: Lookup) -> None:
    """Combine the items' factors into the bundles' tables; a missing answer changes nothing."""
    tables, factors, plain = data.tables, data.factors, data.plain
    neutral = splat_quad(1.0 if plain else 0.0)
    for k in range(0, data.n_classes, QUAD):
        for bundle in range(len(data.codes)):
            base, size = data.table_starts[bundle], 1
            store(tables, base, k, neutral)
            for item in range(data.bundle_starts[bundle], data.bundle_starts[bundle + 1]):
                first, radix = (
                    data.item_starts[item],
                    data.item_starts[item + 1] - data.item_starts[item],
                )
                for answer in range(radix - 1, -1, -1):
                    given = answer < data.n_answers[item]
                    factor = load_quad(factors, first + answer, k) if given else neutral
                    for entry in range(base, base + size):
                        earlier = load_quad(tables, entry, k)
                        joined = earlier * factor if plain else earlier + factor
                        store(tables, entry + answer * size, k, joined)
                size *= radix


@helper
def fold_tallies(data: Lookup) -> None:
    """Sum the bundles' tallies into each item's, and zero them."""
    tallies, zero = data.table_tallies, splat_quad(0.0)
    for k in range(0, data.n_classes, QUAD):
        for bundle in range(len(data.codes)):
            base = data.table_starts[bundle]
            size = data.table_starts[bundle + 1] - base
            for item in range(
                data.bundle_starts[bundle + 1] - 1, data.bundle_starts[bundle] - 1, -1
            ):
                first, radix = (
                    data.item_starts[item],
                    data.item_starts[item + 1] - data.item_starts[item],
                )
                size //= radix
                for answer in range(radix):
                    summed = zero
                    for entry in range(base, base + size):
                        tally = load_quad(tallies, entry + answer * size, k)
                        store(tallies, entry + answer * size, k, zero)
                        add_to(tallies, entry, k, tally)
                        summed += tally
                    store(data.tallies, first + answer, k, summed)
            store(tallies, base, k, zero)


@Kernel
def look_up(data: Lookup, call: Call) -> int:
    """The `visit` kernel: four cases by four classes at a time."""
    codes, tables, starts, values = data.codes, data.tables, data.table_starts, call.values
    first, column, plain = call.first, call.column, data.plain
    for k in range(0, data.n_classes, QUAD):
        for i in range(0, call.count, QUAD):
            case, at = first + i, column + i
            if plain:
                a = b = c = d = splat_quad(1.0)
                for bundle in range(len(codes)):
                    base, own = starts[bundle], view(codes, bundle * codes.shape[1] + case, QUAD)
                    a *= load_quad(tables, base + own[0], k)
                    b *= load_quad(tables, base + own[1], k)
                    c *= load_quad(tables, base + own[2], k)
                    d *= load_quad(tables, base + own[3], k)
            else:
                a, b, c, d = _by_case(values, k, at)
                for bundle in range(len(codes)):
                    base, own = starts[bundle], view(codes, bundle * codes.shape[1] + case, QUAD)
                    a += load_quad(tables, base + own[0], k)
                    b += load_quad(tables, base + own[1], k)
                    c += load_quad(tables, base + own[2], k)
                    d += load_quad(tables, base + own[3], k)
            a, b, c, d = transpose(a, b, c, d)
            store(values, k, at, a)
            store(values, k + 1, at, b)
            store(values, k + 2, at, c)
            store(values, k + 3, at, d)
    return 0


@helper
def _by_case(values: Matrix, k: int, at: int) -> Any:
    """Four classes' values for each of four cases."""
    a, b = load_quad(values, k, at), load_quad(values, k + 1, at)
    return transpose(a, b, load_quad(values, k + 2, at), load_quad(values, k + 3, at))


@Kernel
def tally(data: Lookup, call: Call) -> int:
    """The `gather` kernel."""
    codes, tallies, starts, values = data.codes, data.table_tallies, data.table_starts, call.values
    first, column = call.first, call.column
    for k in range(0, data.n_classes, QUAD):
        for i in range(0, call.count, QUAD):
            case = first + i
            a, b, c, d = _by_case(values, k, column + i)
            for bundle in range(len(codes)):
                base, own = starts[bundle], view(codes, bundle * codes.shape[1] + case, QUAD)
                add_to(tallies, base + own[0], k, a)
                add_to(tallies, base + own[1], k, b)
                add_to(tallies, base + own[2], k, c)
                add_to(tallies, base + own[3], k, d)
    return 0
