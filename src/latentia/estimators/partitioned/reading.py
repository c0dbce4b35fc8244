"""Learn an encoding from partitions: levels from a pilot sample, numbers from all the rows."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from latentia.data.frames import words_in
from latentia.data.layout import Encoded, Encoding
from latentia.data.partitions import Partitions, as_dask
from latentia.data.pilot import draw_pilot
from latentia.errors import DataWarning, InputError, collected_notes, listing, warn
from latentia.estimators.partitioned.data import PartitionedData

_COLUMN_OPTIONS = ("weights", "frequency_weights", "strata", "psu", "subpopulation")
_DESIGN = {"strata": None, "psu": None, "fpc": None, "lonely_psu": "error"}


def read(estimator: Any, data: Any) -> PartitionedData:
    """Learn the encoding and encode every partition, leaving `estimator` as `_encode_first`."""
    require_names(estimator, _COLUMN_OPTIONS)
    _refuse_refits(estimator)
    partitions = partitions_of(estimator, data)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        reader, pilot = _read_pilot(estimator, partitions)
        with collected_notes() as on_rows:  # these give way to the counts of all the data
            reader._warn_of_left_out(pilot.row_counts)
        if (first := reader._measurement_step()) is None:
            found = _measured(partitions, reader, pilot)
        else:
            base = _measured(
                partitions, first, _again(first, pilot, Encoding(pilot.encoding.indicators))
            )
            encoding = replace(pilot.encoding, indicators=base.pilot.encoding.indicators)
            found = PartitionedData.encode(partitions, reader, _again(reader, pilot, encoding))
            found = replace(found, measurement=base)
    estimator._forget()
    for name in ("feature_names_in_", "n_features_in_", "variable_labels_"):
        setattr(estimator, name, getattr(reader, name))
    with collected_notes() as estimator.data_notes_:
        for note in reader.data_notes_:
            if note not in on_rows:
                warn(f"In a sample of {len(pilot.frame):,} rows: {note}", DataWarning)
        estimator._warn_of_left_out(found.tally.rows)
    return found


def partitions_of(estimator: Any, data: Any) -> Partitions:
    """The columns of the data that this estimator may read, in whole units."""
    options = list(estimator.get_params(deep=False).values())
    options += [value for own in options if isinstance(own, dict) for value in own.values()]
    names = words_in(options)
    names |= {word for text in names for word in (text.strip("\"'"), *re.findall(r"\w+", text))}
    if estimator.__sklearn_is_fitted__():
        names |= set(estimator.encoding_.indicators.variables)
        names |= set(estimator._template_columns())
    return Partitions.of(as_dask(data, names), estimator._unit_column)


def require_names(estimator: Any, options: tuple[str, ...]) -> None:
    """Refuse values, one for each row, in place of these options' column names."""
    own = estimator.get_params(deep=False)
    by_value = [name for name in options if not isinstance(own[name], str | None)]
    by_value += ["fpc"] * (np.ndim(own["fpc"]) > 0)
    if by_value:
        raise _refusal(f"a value of {listing(by_value)} that is not a column's name")


def _refuse_refits(estimator: Any) -> None:
    if estimator.replicate_weights is not None:
        raise _refusal("replicate_weights")
    if estimator.errors in ("bootstrap", "replicate"):
        raise _refusal(f"errors={estimator.errors!r}")


def _refusal(what: str) -> InputError:
    return InputError(
        f"Partitioned data cannot be used with {what}. Do without, or bring the data into memory"
        " with compute() or read_table."
    )


def _read_pilot(estimator: Any, partitions: Partitions) -> tuple[Any, Encoded]:
    """The estimator without the design, which the pilot has only a part of, and the pilot."""
    reader = replace(estimator, **_DESIGN)
    weights = (estimator.weights, estimator.frequency_weights, estimator.subpopulation)
    frame = draw_pilot(partitions, [name for name in weights if name], estimator.missing)
    pilot = reader._encode_first(frame)
    if pilot.encoding.indicators.roles.inferred:
        raise InputError("For partitioned data, name the indicators and their kinds.")
    designs = pilot.encoding.designs.values()
    if learning := [own.formula for own in designs if any(own.state.values())]:
        raise _refusal(f"terms that learn from the data, such as center(), in {listing(learning)}")
    return reader._sibling(unseen="error"), pilot


def _measured(partitions: Partitions, reader: Any, pilot: Encoded) -> PartitionedData:
    """The encoded partitions, with the indicators' means and SDs those of all the data."""
    center, scale = reader._grand()
    raw, changes = {}, {}
    if center or scale:
        plain = replace(reader, center=None, scale=None)
        raw = PartitionedData.encode(partitions, plain, pilot).tally.moments
        for name in (measure.name for measure in pilot.encoding.indicators.of_kind("continuous")):
            mean, sd = raw[name].mean.item(), raw[name].sd.item()
            changes[name] = {"shift": mean * center, "divisor": sd if scale else 1.0}
        pilot = _again(reader, pilot, _changed(pilot.encoding, changes))
    found = PartitionedData.encode(partitions, reader, pilot)
    moments = found.tally.moments.items()
    changes = {name: {"mean": own.mean.item(), "sd": own.sd.item()} for name, own in moments}
    pilot = replace(found.pilot, encoding=_changed(pilot.encoding, changes))
    return replace(found, pilot=pilot, untransformed=raw)


def _again(reader: Any, pilot: Encoded, encoding: Encoding) -> Encoded:
    encoded: Encoded = reader._read(pilot.frame, encoding, True)
    return encoded


def _changed(encoding: Encoding, changes: dict[str, dict[str, Any]]) -> Encoding:
    variables = {
        name: replace(own, **changes.get(name, {}))
        for name, own in encoding.indicators.variables.items()
    }
    return replace(encoding, indicators=replace(encoding.indicators, variables=variables))
