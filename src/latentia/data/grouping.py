"""Turn encoded rows into units: each row on its own, or rows within groups."""

from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.layout import Encoded, Encoding, per_unit, places_of, unit_weights
from latentia.data.rows import Rows
from latentia.data.sample import Sample, starts_of


def _kept(rows: Rows, drop_empty: bool) -> Array:
    return np.flatnonzero(rows.usable & (rows.answered | (not drop_empty)))


def rows_as_units(frame: pd.DataFrame, rows: Rows, encoding: Encoding, drop_empty: bool) -> Encoded:
    """The single-level arrangement."""
    kept = _kept(rows, drop_empty)
    chosen = slice(None) if len(kept) == len(frame) else kept
    weights = rows.weights.take(chosen).rescaled()
    cases = {name: values[chosen] for name, values in (rows.columns | rows.designs).items()}
    places = kept if len(kept) == len(frame) else places_of(kept, len(frame))
    sample = Sample(weights.combined, cases)
    return Encoded(
        frame, encoding, sample, weights, places, places, weights.count, rows.left_out(drop_empty)
    )


def rows_in_groups(
    frame: pd.DataFrame,
    rows: Rows,
    encoding: Encoding,
    drop_empty: bool,
    groups: "tuple[Array, pd.Index[Any]]",
    weight_sources: tuple[Any, Any],
) -> Encoded:
    """The two-level arrangement; the design `group_covariates` goes with the groups."""
    codes, ids = groups
    kept = _kept(rows, drop_empty)
    kept = kept[np.argsort(codes[kept], kind="stable")]
    sizes = np.bincount(codes[kept], minlength=len(ids))
    present = np.flatnonzero(sizes)
    starts, ids = starts_of(sizes[present]), ids[present]
    weights = unit_weights(rows.weights.take(kept), starts, ids, weight_sources).rescaled()
    cases = {name: values[kept] for name, values in (rows.columns | rows.designs).items()}
    units = {}
    if "group_covariates" in cases:
        what = f"group_covariates ({encoding.designs['group_covariates'].formula})"
        units["group_covariates"] = per_unit(cases.pop("group_covariates"), starts, ids, what)
    return Encoded(
        frame,
        encoding,
        Sample(weights.combined, cases, units, case_starts=starts),
        weights,
        case_of_row=places_of(kept, len(frame)),
        unit_of_row=places_of(present, len(sizes))[codes],
        n_obs=int((weights.frequency * sizes[present])[weights.sampling > 0].sum()),
        left_out=rows.left_out(drop_empty),
        unit_ids=ids,
    )
