"""SPSS, Stata and SAS files, with their labels and their own missing codes."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from latentia.data.frames import check_width
from latentia.data.labels import with_labels
from latentia.errors import InputError

_READERS = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}
_LONGEST_SCALE = 11


def read_labelled(path: Path, **options: str) -> pd.DataFrame:
    """The file's table, with labelled answers as categories."""
    read = _READERS[path.suffix.lower()]
    if options and read is pyreadstat.read_por:
        raise InputError("The option 'encoding' does not apply to portable SPSS files.")
    try:
        # Asked this way, SPSS files tell their missing ranges, whose labels are then no answers.
        ranges = {"user_missing": True} if read is pyreadstat.read_sav else {}
        about = read(str(path), metadataonly=True, **options, **ranges)[1]
        check_width(about.number_columns)
        frame: pd.DataFrame = read(str(path), dates_as_pandas_datetime=True, **options)[0]
        labels = about.variable_value_labels | _sas_formats(path, about)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"It is damaged, in another encoding, or not a {path.suffix} file ({error})."
        ) from error
    frame, codes = frame.infer_objects(), {}
    for name in frame.columns:
        if frame[name].dtype == "str":
            frame[name] = frame[name].str.strip().replace("", None)
        gaps = about.missing_ranges.get(name, [])
        own = _answers(frame[name], labels.get(name, {}), gaps) if name in labels else {}
        if own:
            places = pd.Index(own.values()).get_indexer(pd.Index(frame[name]))
            ordered = about.variable_measure.get(name) == "ordinal"
            frame[name] = pd.Categorical.from_codes(places, pd.Index(own), ordered)
            codes[name] = own
    described = {name: text for name, text in about.column_names_to_labels.items() if text}
    single = {
        name: "single" for name, own in about.readstat_variable_types.items() if own == "float"
    }
    return with_labels(frame, described, codes, single)


def _sas_formats(path: Path, about: Any) -> dict[str, Any]:
    """SAS keeps value labels in a catalogue beside the data."""
    places = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next((place for place in places if place.exists()), None)
    if path.suffix.lower() != ".sas7bdat" or catalogue is None:
        return {}
    formats = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
    return {name: formats[f] for name, f in about.variable_to_label.items() if f in formats}


def _answers(
    series: "pd.Series[Any]", labels: Mapping[Any, str], gaps: list[dict[str, Any]]
) -> dict[str, Any]:
    """Each answer's label and code, in code order; none if the column is a quantity that merely
    has a few labels, such as an age with 89 for "89 or older"."""
    numeric = series.dtype.kind in "fiu"
    named = {
        code: label.strip()
        for code, label in labels.items()
        if isinstance(code, str) != numeric
        and label.strip()
        and not any(gap["lo"] <= code <= gap["hi"] for gap in gaps)
    }
    seen = sorted(series.dropna().unique().tolist())
    anchored = 1 < len(seen) <= _LONGEST_SCALE and seen[0] in named and seen[-1] in named
    if not (anchored or 2 * sum(code in named for code in seen) > len(seen)):
        return {}
    shown = {code: f"{code:.15g}" if numeric else code for code in sorted({*seen, *named})}
    texts = {code: named.get(code, plain) for code, plain in shown.items()}
    uses = Counter(texts.values())
    return {(t if uses[t] == 1 else f"{t} ({shown[code]})"): code for code, t in texts.items()}
