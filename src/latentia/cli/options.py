"""Options that several commands share, and readers for what users type in them.

A command takes a single option as `weights: Weights = None`, and a dataclass of options as one
parameter, such as `run: Run`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

import latentia
from latentia.errors import InputError

ARGUMENTS: ContextVar[list[str]] = ContextVar("arguments")
"""The command line as typed."""


def option(help: str, metavar: str | None = None) -> Any:
    """An option named after its parameter: `name: Annotated[str | None, option(...)] = None`."""
    return typer.Option(help=help, metavar=metavar)


def flag(name: str, help: str) -> Any:
    """An option that is on or off, such as `flag("--quiet", ...)`."""
    return typer.Option(name, help=help)


def _connect(context: typer.Context, address: str | None) -> str | None:
    """Use the cluster until the command ends."""
    if address is not None:
        try:
            context.with_resource(latentia.on_cluster(address))
        except InputError as error:
            raise typer.BadParameter(str(error)) from None
    return address


Columns = list[str] | None
"""An option that holds comma-separated column names and may be repeated; see `names`."""

Weights = Annotated[str | None, option("The column of sampling weights.", "COLUMN")]
FrequencyWeights = Annotated[
    str | None, option("The column that says how many cases each one stands for.", "COLUMN")
]
Starts = Annotated[
    int | None, option("Random starts for each model. By default they grow with the model.", "N")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        help="A Dask scheduler whose workers run the starts, models, draws and chains.",
        metavar="ADDRESS",
        callback=_connect,
    ),
]
ClassNames = Annotated[
    str | None, option("Names for the classes, largest class first.", "NAME,NAME")
]
Covariates = Annotated[
    str | None,
    option("Predictors of class membership: 'age,sex', or a formula: 'age + C(sex)'.", "FORMULA"),
]
Categorical = Annotated[Columns, option("Indicators with unordered answers.", "COLUMNS")]
Binary = Annotated[Columns, option("Indicators with exactly two answers.", "COLUMNS")]
Ordinal = Annotated[Columns, option("Indicators with ordered answers.", "COLUMNS")]
Levels = Annotated[
    Columns,
    option(
        "The order of text answers, lowest first: 'never,sometimes,often' for all ordinal"
        " columns, or 'q1,q2=low,high' for some. May be repeated.",
        "ANSWERS",
    ),
]
Continuous = Annotated[Columns, option("Indicators that are measurements.", "COLUMNS")]
Count = Annotated[Columns, option("Indicators that are counts.", "COLUMNS")]


def names(typed: str | list[str] | None) -> list[str] | None:
    """The items of a comma-separated option, or None if it was not given. `\\,` is a comma.

    >>> names(["a, b", r"c\\, d"])
    ['a', 'b', 'c, d']
    """
    if typed is None:
        return None
    parts = re.split(r"(?<!\\),", typed if isinstance(typed, str) else ",".join(typed))
    return [part.strip().replace("\\,", ",") for part in parts if part.strip()]


def counts(name: str, typed: str) -> list[int]:
    """The whole numbers in "3", "1-6" or "2,4-5", which were typed for the option `name`."""
    found = set[int]()
    for part in typed.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})\s*(?:(?:-|:|\.\.|\u2013)\s*(\d{1,4})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise InputError(f"{name} takes a number or a range, such as 3 or 1-6, not {typed!r}.")
        found.update(span)
    return sorted(found)


def number_or_text(typed: str) -> Any:
    """The number that was typed, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(typed)
    return typed


def formula(typed: str | None, columns: Any = ()) -> str | None:
    """A formula from one, or from comma-separated names. `columns` are those of the data."""
    listed = names(typed)
    if typed is None or not listed:
        return typed
    if all(name in columns or name.isidentifier() for name in listed):
        return " + ".join(name if name.isidentifier() else f"`{name}`" for name in listed)
    return re.sub(r",(?![^(]*\))", " + ", typed) if "`" not in typed else typed


def given(**keywords: Any) -> dict[str, Any]:
    """The keywords that are not None, so that the estimator's own defaults hold for the rest."""
    return {name: value for name, value in keywords.items() if value is not None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each dataclass parameter spread into its fields, as Typer needs them."""
    own = signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    members = {name: signature(group).parameters for name, group in groups.items()}
    spread = [p for name in own for p in members.get(name, {name: own[name]}).values()]

    @wraps(command)
    def run(**values: Any) -> None:
        made = {n: groups[n](**{k: values.pop(k) for k in keys}) for n, keys in members.items()}
        command(**made, **values)

    run.__signature__ = signature(command).replace(  # type: ignore[attr-defined]
        parameters=[p.replace(kind=Parameter.KEYWORD_ONLY) for p in spread]
    )
    run.__annotations__ = {p.name: p.annotation for p in spread}
    return run
