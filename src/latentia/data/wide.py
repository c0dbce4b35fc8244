"""Panels with one row per person, made long."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentia.data.frames import as_frame, column, column_names
from latentia.errors import InputError, listing


def wide_to_long(
    data: Any,
    items: Mapping[str, Sequence[str]] | Sequence[str],
    *,
    subject: str = "subject",
    time: str = "wave",
    waves: Sequence[Any] | None = None,
) -> pd.DataFrame:
    """One row per person and wave, from a table with one row per person.

    `items` maps each new column to its columns in the order of the waves, which `waves` may label.
    Or it lists stems: "smokes" finds smokes1, smokes_2 or smokes_w3, and the numbers are the waves.
    Other columns are repeated. If there is no column `subject`, people are numbered from 1.

    >>> wide = pd.DataFrame({"id": [7, 8], "smokes_1": [0, 1], "smokes_2": [1, 1]})
    >>> wide_to_long(wide, ["smokes"], subject="id").to_numpy().tolist()
    [[7, 1, 0], [7, 2, 1], [8, 1, 1], [8, 2, 1]]
    """
    frame = as_frame(data).reset_index(drop=True)
    by_wave = (
        _listed(items, waves)
        if isinstance(items, Mapping)
        else wave_columns(frame, column_names("items", items), waves)
    )
    used = {name for own in by_wave.values() for name in own.values()}
    stems = list(dict.fromkeys(stem for own in by_wave.values() for stem in own))
    kept = frame[[name for name in frame.columns if name not in used]]
    taken = [name for name in (time, *stems) if name in kept]
    if taken:
        raise InputError(
            f"The data already have a column {listing(taken)}; rename it or choose another name."
        )
    if subject not in kept:
        kept = kept.assign(**{subject: np.arange(1, len(frame) + 1)})
    if (repeated := column(kept, subject).duplicated()).any():
        raise InputError(
            f"{subject!r} repeats ({listing(kept[subject][repeated].unique(), 3)}); a wide table"
            " has one row per person."
        )
    long = kept.iloc[np.tile(np.arange(len(frame)), len(by_wave))].reset_index(drop=True)
    labels = pd.Index(list(by_wave))
    long[time] = (
        labels.repeat(len(frame))
        if labels.dtype.kind in "fiM"
        else pd.Categorical(labels.repeat(len(frame)), labels, True)
    )
    for stem in stems:
        long[stem] = _stacked(
            [column(frame, own[stem], "item") if stem in own else None for own in by_wave.values()]
        )
    by_person = np.arange(len(long)).reshape(len(by_wave), -1).T.ravel()
    leading = [subject, time, *stems]
    return long.iloc[by_person][leading + [name for name in kept if name != subject]].reset_index(
        drop=True
    )


def _stacked(columns: "list[pd.Series[Any] | None]") -> "pd.Series[Any]":
    """Wave after wave; a wave without the item is missing. Declared orders of categories are
    kept."""
    present = [own for own in columns if own is not None]
    stacked = pd.concat(
        [present[0].iloc[:0].reindex(present[0].index) if own is None else own for own in columns],
        ignore_index=True,
    )
    if all(isinstance(own.dtype, pd.CategoricalDtype) for own in present):
        fullest_first = sorted(present, key=lambda own: -len(own.cat.categories))
        levels = list(dict.fromkeys(level for own in fullest_first for level in own.cat.categories))
        return stacked.astype(object).astype(pd.CategoricalDtype(levels, present[0].cat.ordered))
    return stacked


def _listed(
    items: Mapping[str, Sequence[str]], waves: Sequence[Any] | None
) -> dict[Any, dict[str, str]]:
    columns = {stem: column_names(stem, own) for stem, own in items.items()}
    labels = list(
        dict.fromkeys(
            range(1, 1 + max(map(len, columns.values()), default=0)) if waves is None else waves
        )
    )
    uneven = [stem for stem, own in columns.items() if len(own) != len(labels)]
    if uneven or len(labels) < 2:
        raise InputError(
            "Each item needs one column for each of at least two waves; check"
            f" {listing(uneven or columns)}."
        )
    return {
        label: {stem: own[i] for stem, own in columns.items()} for i, label in enumerate(labels)
    }


def wave_columns(
    frame: pd.DataFrame, stems: list[str], waves: Sequence[Any] | None = None
) -> dict[Any, dict[str, str]]:
    """For each wave, the column that each stem has."""
    if waves is not None:
        raise InputError(
            "With stems, the columns' numbers are the waves; to label them, list each item's"
            " columns."
        )
    by_wave: dict[Any, dict[str, str]] = {}
    for stem in stems:
        # After a stem that ends in a digit a separator is needed, or q1 would claim q10.
        gap = r"(?:[_. ](?:w|t|wave)?|w|t|wave)" + "?" * (not stem[-1:].isdigit())
        matches = [
            m
            for name in frame.columns
            if (m := re.fullmatch(rf"{re.escape(stem)}{gap}(\d+)", name, re.I))
        ]
        numbers = {int(match[1]) for match in matches}
        if len(matches) < 2 or len(numbers) < len(matches):
            raise InputError(
                f"Expected one column per wave such as {stem}_1 and {stem}_2, but found "
                f"{listing(m[0] for m in matches) or 'none'}. List the item's columns instead."
            )
        for match in matches:
            by_wave.setdefault(int(match[1]), {})[stem] = match[0]
    return dict(sorted(by_wave.items()))
