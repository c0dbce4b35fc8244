"""Covariate formulas. Terms are limited to a safe vocabulary, as saved models carry formulas."""

import ast
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.data.categories import Categories, learn_categories
from latentia.data.frames import column, column_names, is_filled
from latentia.data.missing import warn_of_codes
from latentia.data.numbers import as_numbers
from latentia.data.stored import stored
from latentia.errors import InputError, listing

MOST_TERMS = 200
_FUNCTIONS = (
    "C", "I", "Q", "log", "log2", "log10", "exp", "sqrt", "abs", "center", "scale", "standardize",
    "poly", "bs", "cr", "Treatment", "contr.treatment", "np.log", "np.log1p", "np.exp", "np.sqrt",
)  # fmt: skip
_SYNTAX = (
    ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.keyword, ast.Load,
    ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitAnd, ast.BitOr, ast.unaryop, ast.cmpop,
)  # fmt: skip


@stored
@dataclass(frozen=True)
class Design:
    """A learned formula. Its matrix has one column per term, without the constant."""

    key: str
    """The option that the formula was given as, which also names its matrix in a sample."""
    formula: str
    categories: dict[str, Categories]
    terms: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """For each term, the part of the formula that it comes from, for joint tests."""
    centres: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()
    state: dict[str, Any] = field(default_factory=dict, compare=False)
    """What stateful terms such as `poly` learned."""
    correlations: tuple[float, ...] = ()
    """The terms' correlation matrix, row after row."""

    @property
    def columns(self) -> list[str]:
        """The data columns that the formula reads."""
        return formula_columns(self.formula)

    def from_terms(self, formula: str) -> tuple[bool, ...]:
        """For each column of the matrix, whether it comes from a term of this other formula."""
        own, wanted = formula_terms(self.formula), formula_terms(formula).values()
        chosen = {source for source, factors in own.items() if factors in wanted}
        return tuple(source in chosen for source in self.sources)

    def matrix(
        self, frame: pd.DataFrame, strict: Array | bool = True, needed: Array | bool = True
    ) -> Array:
        """Rows by terms, centred and scaled; all NaN where a row lacks a covariate or is not
        `needed`.

        An unknown category is an error in `strict` rows and missing elsewhere.
        """
        inputs, complete = _inputs(self, frame, strict & needed)
        complete &= needed
        out = np.full((len(frame), len(self.terms)), np.nan)
        if complete.any():
            out[complete] = (
                _evaluate(self, inputs[complete], dict(self.state))[0] - self.centres
            ) / self.scales
        return out

    def unstandardise(self, coefficients: Array) -> Array:
        """Intercept and slopes (the last axis) in the covariates' own units."""
        slopes = coefficients[..., 1:] / self.scales
        return np.concatenate(
            [coefficients[..., :1] - (slopes @ self.centres)[..., None], slopes], axis=-1
        )


def as_formula(covariates: Any) -> str:
    """The right-hand side of a formula, from one or from a list of column names."""
    if isinstance(covariates, str):
        return covariates.strip().removeprefix("~").strip()
    if isinstance(covariates, pd.DataFrame | pd.Series) or np.ndim(covariates) > 1:
        raise InputError(
            "Covariates are a formula or column names, not values; put the columns in the data."
        )
    return " + ".join(f"`{name}`" for name in column_names("covariates", covariates))


def formula_columns(formula: str) -> list[str]:
    """The data columns that a formula reads."""
    return list(_parse(formula)[1])


def formula_terms(formula: str) -> dict[str, frozenset[str]]:
    """The factors of each term after the constant, so that a:b and b:a are the same."""
    terms = list(_parse(formula)[0])[1:]
    return {str(term): frozenset(factor.expr for factor in term.factors) for term in terms}


def complete_rows(frame: pd.DataFrame, formula: str) -> Array:
    """The rows that have every column of a formula."""
    complete = np.ones(len(frame), bool)
    for name in formula_columns(formula):
        complete &= is_filled(column(frame, name, "covariate"))
    return complete


def learn_design(
    key: str, formula: str, frame: pd.DataFrame, counted: Array, needed: Array | bool = True
) -> tuple[Design, Array]:
    """The design as the `counted` rows define it, all of them complete, and the matrix of the
    `needed` rows."""
    if not counted.any():
        raise InputError(f"No row that is analysed has a use for {key}={formula!r}; leave it out.")
    categories = {}
    for name, forced in _parse(formula)[1].items():
        series = column(frame, name, "covariate")
        if forced or series.dtype.kind not in "fiubmM":
            categories[name] = learn_categories(series, counted)[0]
            if len(categories[name].values) < 2:
                raise InputError(
                    f"The covariate {name!r} is constant in the analysed rows; leave it out."
                )
        else:
            warn_of_codes(name, as_numbers(series)[counted])
    if sum(len(own.values) - 1 for own in categories.values()) > MOST_TERMS:
        raise _too_many_terms(key)
    design, state = Design(key, formula, categories), dict[str, Any]()
    inputs, complete = _inputs(design, frame, strict=False)
    values, terms, sources = _evaluate(design, inputs if counted.all() else inputs[counted], state)
    if len(terms) > MOST_TERMS:
        raise _too_many_terms(key)
    centres, scales = values.mean(axis=0), values.std(axis=0)
    constant = scales <= 1e-12 * np.abs(centres)
    if constant.any():
        raise InputError(
            f"In {key}, {listing(np.array(terms)[constant])} is constant in the analysed rows;"
            " leave it out."
        )
    values = (values - centres) / scales
    dependent = dependent_columns(values)
    if dependent.any():
        raise InputError(
            f"In {key}, {listing(np.array(terms)[dependent])} are collinear: one is a combination"
            " of the others. Leave one out."
        )
    design = replace(
        design,
        terms=terms,
        sources=sources,
        centres=tuple(centres.tolist()),
        scales=tuple(scales.tolist()),
        state=state,
        correlations=tuple((values.T @ values / len(values)).ravel().tolist()),
    )
    if ((complete & needed) != counted).any():
        return design, design.matrix(frame, False, needed)
    out = np.full((len(frame), len(terms)), np.nan)
    out[counted] = values
    return design, out


def dependent_columns(standardised: Array) -> Array:
    """The columns of a centred and scaled matrix that take part in an exact linear relation."""
    products, least = standardised.T @ standardised / len(standardised), 1e-11
    with suppress(np.linalg.LinAlgError):  # a factor clears most data, at a tenth of the cost
        np.linalg.cholesky(products - least * np.eye(len(products)))
        return np.zeros(len(products), bool)
    spectrum, directions = np.linalg.eigh(products)
    return np.asarray((directions[:, spectrum < least] ** 2).sum(axis=1) > 1e-8)


def _too_many_terms(key: str) -> InputError:
    return InputError(
        f"{key} expands to more than {MOST_TERMS} terms, the limit. Merge categories, or check that"
        " no numeric column is being read as text."
    )


@lru_cache(maxsize=64)
def _parse(formula: str) -> tuple[Any, dict[str, bool]]:
    """The parsed formula, and for each column whether it is wrapped in C()."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError
    from formulaic.utils.code import sanitize_variable_names

    columns: dict[str, bool] = {}
    try:
        parsed = Formula(formula)
        if not isinstance(parsed, SimpleFormula) or "1" not in map(str, parsed):
            raise InputError(
                "Give only the covariates, such as 'age + C(sex)', and keep the intercept; got"
                f" {formula!r}."
            )
        _refuse_bare_powers(formula)
        for factor in (factor for term in parsed for factor in term.factors):
            if factor.eval_method.value == "lookup":
                columns.setdefault(factor.expr, False)
            elif factor.eval_method.value == "python":
                aliases: dict[str, str] = {}
                code = sanitize_variable_names(factor.expr, {}, aliases)
                _scan(ast.parse(code, mode="eval").body, columns, aliases, False)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"The formula {formula!r} cannot be read: {reason} Put names with spaces or signs in"
            " `backticks`."
        ) from error
    return parsed, columns


def _refuse_bare_powers(formula: str) -> None:
    """A formula's power crosses terms, so that age^2 and age*age would silently be age."""
    from formulaic.parser.algos.tokenize import tokenize

    tokens = [token.token for token in tokenize(formula)]
    for base, sign, other in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if base != ")" and (sign in ("^", "**") or (sign in ("*", ":") and other == base)):
            raise InputError(
                f"In {formula!r}, {sign} crosses terms and leaves {base} as it is. For a power,"
                f" write I({base} ** 2)."
            )


def _scan(
    node: ast.AST, columns: dict[str, bool], aliases: dict[str, str], categorical: bool
) -> None:
    """Note the columns that an expression reads, and refuse anything outside the vocabulary."""
    if isinstance(node, ast.Name):
        name = aliases.get(node.id, node.id)
        columns[name] = columns.get(name, False) or categorical
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in _FUNCTIONS:
        function = ast.unparse(node.func)
        if function == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            _scan(ast.Name(str(node.args[0].value)), columns, aliases, categorical)
        elif function == "C" and not (node.args and isinstance(node.args[0], ast.Name)):
            raise InputError(
                f"In {ast.unparse(node)!r}, C() takes a column name; compute the categories in the"
                " data."
            )
        for place, argument in enumerate([*node.args, *node.keywords]):
            _scan(argument, columns, aliases, function == "C" and place == 0)
    elif isinstance(node, ast.BitXor):
        raise InputError("Inside a formula's function, write a power with **, as in I(age ** 2).")
    elif isinstance(node, _SYNTAX):
        for child in ast.iter_child_nodes(node):
            _scan(child, columns, aliases, False)
    else:
        raise InputError(
            f"{ast.unparse(node) or type(node).__name__!r} is not allowed in a formula. Use"
            f" columns, arithmetic and {', '.join(_FUNCTIONS)}, or compute the term in the data."
        )


def _inputs(
    design: Design, frame: pd.DataFrame, strict: Array | bool
) -> tuple[pd.DataFrame, Array]:
    """The formula's columns as numbers and fixed categories, and the rows that have them all."""
    inputs: dict[str, Any] = {}
    complete = np.ones(len(frame), bool)
    for name in design.columns:
        series = column(frame, name, "covariate")
        if name in design.categories:
            codes = design.categories[name].encode(series, strict)
            inputs[name] = pd.Categorical.from_codes(
                codes, pd.Index(design.categories[name].values)
            )
            complete &= codes >= 0
        else:
            inputs[name] = as_numbers(series)
            complete &= ~np.isnan(inputs[name])
    return pd.DataFrame(inputs, index=pd.RangeIndex(len(frame))), complete


def _evaluate(
    design: Design, inputs: pd.DataFrame, state: dict[str, Any]
) -> tuple[Array, tuple[str, ...], tuple[str, ...]]:
    """The matrix without its constant, the terms' names and their sources. Fills an empty
    `state`."""
    from formulaic import ModelSpec
    from formulaic.errors import FormulaicError

    spec = ModelSpec(
        formula=_parse(design.formula)[0], transform_state=state, na_action="ignore", output="numpy"
    )
    try:
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
        ):
            found = spec.get_model_matrix(inputs, context={"sqrt": np.sqrt, "abs": np.abs})
    except (FormulaicError, ValueError) as error:
        raise InputError(f"{design.key}={design.formula!r} cannot be evaluated: {error}") from error
    state.update(found.model_spec.transform_state)
    values, terms = np.asfortranarray(found, float)[:, 1:], tuple(found.model_spec.column_names[1:])
    wrong = ~np.isfinite(values).all(axis=0)
    if wrong.any():
        raise InputError(
            f"In {design.key}, {listing(np.array(terms)[wrong])} is infinite or undefined in some"
            " rows."
        )
    sources = tuple(
        str(term) for term, places in found.model_spec.term_indices.items() for _ in places
    )
    return values, terms, sources[1:]
