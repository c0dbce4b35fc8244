"""Turn a long frame into sequences: each person's occasions in order, skipped waves included."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import column
from latentia.data.layout import (
    NO_ANSWERS,
    NO_COVARIATE,
    NO_WEIGHT,
    Encoded,
    Encoding,
    per_unit,
    places_of,
    read_ids,
    unit_weights,
)
from latentia.data.number_forms import as_typed
from latentia.data.rows import Rows
from latentia.data.sample import Sample, owners, starts_of
from latentia.data.times import read_times
from latentia.errors import InputError, listing

MOST_CASES_PER_ROW = 50


@dataclass(frozen=True)
class Panel:
    """The occasions from the first wave to each person's last answer, person after person."""

    ids: "pd.Index[Any]"
    waves: list[Any]
    """The label of each position in a sequence."""
    person_of_row: Array
    case_of_row: Array
    starts: Array

    @property
    def row_of_case(self) -> Array:
        """The input row of each case; -1 for a wave that the person skipped."""
        rows, found = np.flatnonzero(self.case_of_row >= 0), np.full(self.starts[-1], -1)
        found[self.case_of_row[rows]] = rows
        return found

    @property
    def first(self) -> Array:
        """Whether each case opens its sequence."""
        return places_of(self.starts[:-1][np.diff(self.starts) > 0], int(self.starts[-1])) >= 0


def arrange_panel(
    frame: pd.DataFrame,
    subject: str,
    time: str,
    occasions: str | None,
    live: Array,
    known: list[Any] | None,
) -> Panel:
    """Lay out the rows; `live` marks those that can end a sequence. `known` are the fitted
    waves."""
    person, ids = read_ids(frame, subject, "subject")
    place, times = read_times(frame, time)
    keys = person * len(times) + place
    order = np.argsort(keys, kind="stable")
    repeats = order[1:][np.diff(keys[order]) == 0]
    if len(repeats):
        row = repeats[0]
        raise InputError(
            f"{subject!r} {ids[person[row]]} has more than one row at {time!r} {times[place[row]]} "
            f"({len(repeats):,} repeats in all). Keep one row per person and time."
        )
    counts = np.bincount(person, minlength=len(ids))
    if occasions == "observed":
        place[order] = np.arange(len(order)) - np.repeat(starts_of(counts)[:-1], counts)
        times = list(range(1, counts.max(initial=0) + 1))
    elif known is not None:
        place, times = _on_known_waves(time, place, times, known, live)
    elif live.any():
        if occasions is None and len(times) > 2 * counts.max():
            raise InputError(
                f"{time!r} takes {len(times):,} values, but nobody has more than {counts.max()}"
                " rows, so these are not shared waves. Choose occasions='observed' to number each"
                " person's rows 1, 2, ..., or 'grid' to make every value a step."
            )
        place, times = place - place[live].min(), times[place[live].min() :]
    lengths = np.zeros(len(ids), np.int64)
    np.maximum.at(lengths, person[live & (place >= 0)], place[live & (place >= 0)] + 1)
    if lengths.sum() > MOST_CASES_PER_ROW * len(frame) + 10_000:
        raise InputError(
            f"A grid of all values of {time!r} would be almost empty; use occasions='observed'."
        )
    starts = starts_of(lengths)
    cases = np.where((place >= 0) & (place < lengths[person]), starts[person] + place, -1)
    return Panel(ids, times[: lengths.max(initial=0)], person, cases, starts)


def _on_known_waves(
    time: str, place: Array, times: list[Any], known: list[Any], live: Array
) -> tuple[Array, list[Any]]:
    """New data stand on the fitted waves, and may go on past the last one. Other times may only
    have rows that are not `live`, which get the place -1."""
    fitted = {as_typed(value): value for value in known} | {value: value for value in known}
    times = [fitted.get(value, fitted.get(as_typed(value), value)) for value in times]
    new = [value for value in times if value not in fitted]
    try:
        waves = known + [value for value in new if not isinstance(value, str) and value > known[-1]]
    except TypeError:
        waves = known
    moved = pd.Index(waves).get_indexer(pd.Index(times))[place]
    if unknown := [times[own] for own in np.unique(place[live & (moved < 0)])]:
        raise InputError(
            f"{time!r} holds {listing(unknown)}, which is not among the fitted waves"
            f" ({listing(known)}). Leave those rows out, or fit again with them."
        )
    return moved, waves


def constant_columns(frame: pd.DataFrame, panel: Panel, names: Collection[str]) -> list[str]:
    """The columns that never vary within a person."""
    distinct = {
        name: column(frame, name, "covariate").groupby(panel.person_of_row).nunique()
        for name in names
    }
    return [name for name, counts in distinct.items() if counts.max() <= 1]


def frame_of_cases(
    frame: pd.DataFrame,
    panel: Panel,
    names: Mapping[str, str],
    constant: Collection[str],
    has_answers: Array,
) -> pd.DataFrame:
    """The named columns (with their roles) by case. A skipped wave is missing, but for weights and
    `constant` covariates; someone who joins late takes their first covariates from then."""
    rows, person = panel.row_of_case, owners(panel.starts)
    skipped = rows < 0
    answering = np.flatnonzero(~skipped & has_answers[rows])[::-1]
    joining = np.zeros(len(panel.ids), np.int64)
    joining[panel.person_of_row] = np.arange(len(frame))
    joining[person[answering]] = rows[answering]
    source = np.where(skipped, joining[person], rows)
    late = panel.first & (skipped | ~has_answers[source])
    columns = {}
    for name, role in names.items():
        series = column(frame, name, role)
        if name in constant and series.hasnans:
            series = series.groupby(panel.person_of_row).transform("first")
        varying = role == "covariate" and name not in constant
        own = series.take(
            np.where(late & series.isna().to_numpy()[source], joining[person], source)
            if varying
            else source
        )
        gaps = skipped & ~late if varying else skipped & (role == "indicator")
        columns[name] = (own.mask(gaps) if gaps.any() else own).array
    return pd.DataFrame(columns, frame.index[source], copy=False)


def times_of_cases(times: "pd.Series[Any]", panel: Panel) -> Any:
    """The time column by case. Unlike other covariates, it is known at a skipped wave."""
    positions = np.arange(len(times)) - panel.starts[owners(panel.starts)]
    waves = pd.Series(panel.waves).take(positions).astype(times.dtype)
    return waves.mask(panel.first, times.to_numpy()).array


def cases_in_sequences(
    frame: pd.DataFrame,
    panel: Panel,
    rows: Rows,
    encoding: Encoding,
    drop_empty: bool,
    weight_sources: tuple[Any, Any],
) -> Encoded:
    """The arrangement for transition models, from `rows` that encode `frame_of_cases`."""
    kept = np.flatnonzero(rows.usable)
    chosen = slice(None) if rows.usable.all() else kept
    sizes = np.bincount(owners(panel.starts)[kept], minlength=len(panel.ids))
    present = np.flatnonzero(sizes)
    starts, ids = starts_of(sizes[present]), panel.ids[present]
    weights = unit_weights(rows.weights.take(chosen), starts, ids, weight_sources).rescaled()
    cases, units = {name: values[chosen] for name, values in rows.columns.items()}, {}
    for option, matrix in rows.designs.items():
        if option == "transition_covariates":
            cases[option] = np.where(panel.first[:, None], 0.0, matrix)[chosen]
        elif option == "group_covariates":
            units[option] = per_unit(
                matrix[chosen],
                starts,
                ids,
                f"group_covariates ({encoding.designs[option].formula})",
            )
        else:
            units[option] = matrix[chosen][starts[:-1]]
    real = rows.answered if drop_empty else panel.row_of_case >= 0
    empty = ~np.append(real, False)[panel.case_of_row]
    case_of_row = np.where(empty, -1, np.append(places_of(kept, len(real)), -1)[panel.case_of_row])
    unit_of_row = places_of(present, len(sizes))[panel.person_of_row]
    weightless = (case_of_row >= 0) & (np.append(weights.combined, 1)[unit_of_row] == 0)
    return Encoded(
        frame,
        encoding,
        Sample(weights.combined, cases, units, case_starts=starts),
        weights,
        case_of_row,
        unit_of_row,
        n_obs=weights.count,
        left_out={
            NO_ANSWERS: empty,
            NO_COVARIATE: ~empty & (case_of_row < 0),
            NO_WEIGHT: weightless,
        },
        unit_ids=ids,
        real_cases=real[chosen],
        exchangeable=False,
    )
