"""Phrases and code that the reports of all families share."""

import unicodedata
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

import latentia
from latentia.data.roles import KINDS


def count(n: int, noun: str) -> str:
    """ "1 class", "1,200 rows"."""
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


def joined(items: Iterable[object], most: int = 12) -> str:
    """ "a, b and c", cutting a long list short."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts[most - 1 :] = [f"{len(texts) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def class_title(name: Any, noun: str = "Class") -> str:
    """ "Class 2" for a numbered class, and the user's own name otherwise."""
    return name if isinstance(name, str) else f"{noun} {name}"


def isolated(text: object) -> str:
    """A user's text, fenced off if it runs from right to left and would reorder its sentence."""
    backwards = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in str(text))
    return f"\u2068{text}\u2069" if backwards else str(text)


def p_phrase(value: float) -> str:
    """ "p = 0.042", or "p < 0.001"."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def software(model: Any) -> str:
    """The last sentence of a methods paragraph."""
    seed = getattr(model, "random_state", None)
    how = f"random seed {seed}" if isinstance(seed, int | np.integer) else "no fixed random seed"
    return f"The analysis used latentia {latentia.__version__} with {how}."


def constructor(model: Any, without: Iterable[str] = ()) -> str:
    """The call that makes an estimator, with the keywords that differ from the defaults.
    Inferred indicators are spelled out, so that other columns in the data change nothing."""
    lines, skipped = [], {*without, "progress", "n_jobs"}
    inferred: dict[str, list[str]] = {}
    if all(getattr(model, kind, None) is None for kind in KINDS):
        for name, kind in getattr(model, "kinds_", {}).items():
            inferred.setdefault(kind, []).append(name)
    for field in fields(model):
        value = inferred.get(field.name, getattr(model, field.name))
        same = type(value) is type(field.default) and value == field.default
        if field.name not in skipped and (not same or field.name == "n_classes"):
            lines.append(f"    {field.name}={literal(value, field.name)},\n")
    return f"lt.{type(model).__name__}(\n{''.join(lines)})"


def call(model: Any) -> str:
    """Python that fits `model` again to a frame called `data`."""
    return f"model = {constructor(model)}.fit(data)" + naming(model)


def naming(model: Any) -> str:
    """The lines that give the classes of a new fit the user's order and names, if there are any."""
    names, lines = list(getattr(model, "class_names_", [1])), ""
    shares = np.asarray(getattr(model, "class_shares_", []))
    shares = shares[:-1] if getattr(model, "noise", False) else shares  # noise is always last
    if (np.diff(shares) > 1e-9).any():
        numbers = np.argsort(-shares, kind="stable").argsort() + 1
        lines += f"\nmodel.reorder_classes({numbers.tolist()})"
    return lines + f"\nmodel.rename_classes({names!r})" * isinstance(names[0], str)


def literal(value: Any, name: str) -> str:
    """A value as Python. Rows of data and other models stand as the variable `name`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float | range):
        return repr(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k!r}: {literal(v, name)}" for k, v in value.items()) + "}"
    per_row = name.endswith(("weights", "probability")) or name in (
        "strata",
        "psu",
        "subpopulation",
    )
    if isinstance(value, list | tuple | set | pd.Index | np.ndarray) and not per_row:
        return "[" + ", ".join(literal(item, name) for item in value) + "]"
    if name == "replicate_weights" and isinstance(value, list) and isinstance(value[0], str):
        return repr(value)
    return name
