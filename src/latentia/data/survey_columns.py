"""Read a survey design from a frame: strata, PSUs, sampling fractions, replicate weights."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.frames import aligned_column, as_frame
from latentia.data.layout import Encoded, read_ids
from latentia.data.numbers import as_numbers
from latentia.data.survey import Replicates, SurveyDesign
from latentia.data.weights import read_weights
from latentia.errors import InputError, listing, positive_number


def read_subpopulation(frame: pd.DataFrame, source: Any, *, whole: bool = True) -> Array:
    """The rows that a true/false or 1/0 column marks. In the `whole` data there must be some."""
    series = aligned_column(frame, source, "subpopulation")
    texts = series.astype("str").str.strip().str.lower()
    inside = texts.isin(["true", "1", "1.0", "yes"]).to_numpy()
    wrong = ~inside & ~texts.isin(["false", "0", "0.0", "no"]).to_numpy()
    if wrong.any():
        raise InputError(
            f"The subpopulation {series.name!r} holds {listing(series[wrong].unique())}; it must"
            " be true or false (or 1 or 0) in every row."
        )
    if whole and not inside.any():
        raise InputError(f"The subpopulation {series.name!r} is false in every row.")
    return inside


def read_design(
    encoded: Encoded,
    *,
    strata: Any,
    psu: Any,
    fpc: Any,
    lonely_psu: str,
    unit_column: str | None,
    frequency_weights: Any,
) -> SurveyDesign:
    """The design of all rows of the frame, analysed or not. PSUs are numbered within strata."""
    frame = encoded.frame
    stratum, labels = _codes(frame, strata, "strata")
    frequency = read_weights(frame, frequency_weights, "frequency_weights")
    source = unit_column if psu is None else psu
    within = np.arange(len(frame)) if source is None else _codes(frame, source, "psu")[0]
    row_psu = pd.factorize(stratum * len(frame) + within, sort=True)[0]
    copies, stratum_of_psu = np.zeros(row_psu.max() + 1), np.zeros(row_psu.max() + 1, np.int64)
    np.maximum.at(copies, row_psu, frequency if psu is None else np.minimum(frequency, 1))
    stratum_of_psu[row_psu] = stratum
    sizes = np.bincount(stratum_of_psu, copies)
    fractions = _fractions(frame, fpc, stratum, labels, sizes)
    lonely = (sizes == 1) & (fractions < 1)
    if sizes.max() < 2:
        raise InputError(
            "Every stratum has a single PSU, so no error can be estimated; merge strata, or check"
            " that `strata` and `psu` are not swapped."
        )
    if lonely.any() and lonely_psu == "error":
        raise InputError(
            f"The stratum {listing(labels[lonely])} of {labels.name!r} has only one PSU. Merge it"
            " with a neighbour, or choose lonely_psu='certain' (it adds no variance) or 'center'"
            " (it is measured from the mean of all PSUs)."
        )
    occupied = sizes > 0
    return SurveyDesign(
        encoded.weights,
        unit_values(encoded, row_psu, "The stratum and the PSU"),
        np.maximum(np.cumsum(occupied) - 1, 0)[stratum_of_psu],
        copies,
        fractions[occupied],
        clustered=psu is not None,
        center_lonely=lonely_psu == "center",
    )


def _codes(frame: pd.DataFrame, source: Any, option: str) -> "tuple[Array, pd.Index[Any]]":
    if source is None:
        return np.zeros(len(frame), np.int64), pd.Index(["all"], name=option)
    series = aligned_column(frame, source, option)
    name = option if series.name is None else str(series.name)
    return read_ids(series.to_frame(name), name, option)


def unit_values(encoded: Encoded, values: Array, what: str) -> Array:
    """The one value that all rows of each unit have."""
    rows = np.flatnonzero(encoded.unit_of_row >= 0)
    units, found = encoded.unit_of_row[rows], np.zeros(encoded.sample.n_units, values.dtype)
    found[units] = values[rows]
    differs = found[units] != values[rows]
    if differs.any():
        assert encoded.unit_ids is not None
        raise InputError(
            f"{what} must be the same in all rows of one {encoded.unit_ids.name!r}, which is"
            f" sampled as a whole, but not so in {encoded.unit_ids[units[differs.argmax()]]}."
        )
    return found


def _fractions(
    frame: pd.DataFrame, fpc: Any, stratum: Array, labels: "pd.Index[Any]", sizes: Array
) -> Array:
    """Each stratum's sampling fraction, from fractions or from the PSUs in its population."""
    if fpc is None:
        return np.zeros(len(sizes))
    constant = isinstance(fpc, Real)
    values = np.full(len(frame), fpc) if constant else as_numbers(aligned_column(frame, fpc, "fpc"))
    found, name = np.zeros(len(sizes)), repr(fpc) if isinstance(fpc, str | Real) else "given"
    found[stratum] = values
    wrong = ~(values >= 0) | (found[stratum] != values)
    if wrong.any():
        raise InputError(
            f"The fpc {name} must be one number of 0 or more in each stratum, but is missing,"
            f" negative or varying in {listing(labels[np.unique(stratum[wrong])])}."
        )
    if found.max() <= 1:
        return found
    if (found < sizes).any():
        raise InputError(
            f"The fpc {name} is below the number of sampled PSUs in the stratum"
            f" {listing(labels[found < sizes])}. Give the number of PSUs in each stratum's"
            " population, or sampling fractions throughout."
        )
    return np.asarray(sizes / np.maximum(found, 1))


def replicate_columns(source: Any) -> list[str]:
    """The column names in `replicate_weights`; none if it holds the weights themselves."""
    if isinstance(source, str):
        return [source]
    return [] if source is None or np.ndim(source) != 1 else [str(name) for name in source]


def read_replicates(encoded: Encoded, weights: Any, source: Any, method: Any) -> Replicates:
    """Replicate weights from a list of columns, or from a table with a column for each."""
    frame = encoded.frame
    columns: list[Any] = list(replicate_columns(source))
    if not columns:
        table = as_frame(source)
        indexed = isinstance(source, pd.DataFrame)
        columns = [own if indexed else own.to_numpy() for _, own in table.items()]
    if len(columns) < 2:
        raise InputError("replicate_weights must list at least 2 columns, one per replicate.")
    scales = _scales(method, len(columns))
    full = unit_values(encoded, read_weights(frame, weights), "The weight")
    counted, factors = encoded.sample.weights > 0, np.zeros((len(columns), len(full)))
    for row, own in zip(factors, columns, strict=True):
        values = read_weights(frame, own, "replicate_weights")
        np.divide(unit_values(encoded, values, "A replicate weight"), full, row, where=counted)
    ratio = (factors @ encoded.sample.weights).mean() / encoded.sample.weights.sum()
    if not 2 / 3 < ratio < 3 / 2:
        raise InputError(
            f"The replicate weights average {ratio:.3g} times the sampling weights. They must be"
            " complete weights on the scale of `weights`; if they are multipliers, multiply them"
            " by it first."
        )
    return Replicates(factors, scales)


def _scales(method: Any, count: int) -> Array:
    named = {"jk1": 1 - 1 / count, "jk2": 1.0, "brr": 1 / count, "sdr": 4 / count}
    named["bootstrap"] = 1 / count
    if isinstance(method, str) and method.lower() in named:
        return np.full(count, named[method.lower()])
    if isinstance(method, str) and method.lower().startswith("fay:"):
        rho = positive_number("Fay's coefficient", pd.to_numeric(method[4:], errors="coerce"), 1)
        return np.full(count, 1 / (count * (1 - rho) ** 2))
    scales = np.asarray(method)
    if scales.dtype.kind not in "fiu" or scales.shape not in ((), (count,)) or not scales.min() > 0:
        raise InputError(
            f"replicate_method={method!r} does not say how the replicate weights were made; the"
            f" survey's documentation does. Choose from {listing([*named, 'fay:0.5'])}, or give"
            f" the multiplier of the squared deviations: one number, or {count}."
        )
    return np.broadcast_to(scales, count).astype(float)
