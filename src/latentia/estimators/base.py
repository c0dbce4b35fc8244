"""What every fitted mixture can do, whatever its algorithm."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from latentia.arrays import Array
from latentia.contracts import Problem
from latentia.data.frames import as_frame, respelled, words_in
from latentia.data.labels import variable_labels
from latentia.errors import InputError, listing, one_of
from latentia.estimators.presented import Presented
from latentia.estimators.summary import Summary

MOST_CLASSES = 100


def generator(random_state: Any) -> np.random.Generator:
    """A generator of its own for a seed; global random state is never touched."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    seed = isinstance(random_state, Integral) and int(random_state) >= 0
    if not (seed or random_state is None or isinstance(random_state, np.random.Generator)):
        raise InputError(
            f"random_state must be a whole number of 0 or more, or None, not {random_state!r}."
        )
    return np.random.default_rng(random_state)


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """Estimators are dataclasses, so that a keyword that several share is declared once."""

    def __sklearn_clone__(self) -> Self:
        """Unlike scikit-learn's default, this keeps a fitted model given as `start` fitted."""
        params = self.get_params(deep=False)
        return type(self)(
            **{k: v if isinstance(v, Estimator) else copy.deepcopy(v) for k, v in params.items()}
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "n_obs_" in vars(self)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _forget(self) -> None:
        """Drop all that an earlier fit left."""
        for name in set(vars(self)) - self.__dataclass_fields__.keys():
            if name.endswith("_") or name.startswith("_fit"):
                delattr(self, name)

    def _first_frame(self, data: Any) -> pd.DataFrame:
        """Begin a fit: the data as a frame, whose columns are remembered for plain arrays."""
        self._forget()
        frame = respelled(as_frame(data), words_in(getattr(self, f.name) for f in fields(self)))
        if len(frame) < 2:
            raise InputError(f"The data have {len(frame)} sample(s); at least 2 rows are needed.")
        self.feature_names_in_ = np.array(frame.columns, object)
        self.n_features_in_ = frame.shape[1]
        self.variable_labels_ = variable_labels(frame)
        return frame

    def _frame(self, data: Any) -> pd.DataFrame:
        """New data for a fitted model as a frame."""
        self._require_fit()
        names = list(self.feature_names_in_)
        return respelled(as_frame(data, names), names)

    def label_of(self, name: Any) -> str:
        """A column's variable label, or without one its name."""
        return self.variable_labels_.get(name, str(name))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model, without any respondent's row; `latentia.load` reads it back."""
        from latentia.estimators.storage import save

        self._require_fit()
        save(self, path)

    def _saved_state(self) -> dict[str, Any]:
        """What `save` writes besides the keywords: numbers, text, arrays, frames, `@stored`
        classes."""
        raise NotImplementedError

    def _restore(self, state: Mapping[str, Any]) -> None:
        """Become the fitted model that `_saved_state` described."""
        raise NotImplementedError


@dataclass(kw_only=True, repr=False, eq=False)
class Mixture(Estimator, Presented):
    """A model with classes. They are numbered from 1 by descending share until renamed."""

    family: ClassVar[str]
    """Names this family's modules in `latentia.plots` and `latentia.report`."""

    if TYPE_CHECKING:

        def __post_init__(self) -> None:
            self.n_obs_: int
            self.class_shares_: Array
            self.class_names_: list[Any]
            self.problems_: list[Problem]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        return tags

    def fit(self, data: Any, y: None = None) -> Self:
        """Estimate the model from a pandas or Polars frame, or an array."""
        raise NotImplementedError

    def predict_proba(self, data: Any) -> pd.DataFrame:
        """Posterior class probabilities, row for row; missing where a row cannot be classified."""
        raise NotImplementedError

    def predict(self, data: Any) -> "pd.Series[Any]":
        """The most probable class, row for row; missing where a row cannot be classified."""
        return modal_labels(self.predict_proba(data), "class")

    def fit_predict(self, data: Any, y: None = None) -> "pd.Series[Any]":
        """Fit, and return each row's class."""
        return self.fit(data).labels_

    @property
    def labels_(self) -> "pd.Series[Any]":
        """The class of each fitted row."""
        raise NotImplementedError

    def memberships(self, data: Any = None) -> pd.DataFrame:
        """One row per input row: its class, that class's probability, and every class's."""
        raise NotImplementedError

    def rename_classes(self, names: Sequence[str] | Mapping[Any, str]) -> Self:
        """Give the classes names, in order or by their present labels, for all tables and plots."""
        self._require_fit()
        if isinstance(names, Mapping):
            for label in names:
                self._class_index(label)
            names = [names.get(label, label) for label in self.class_names_]
        texts = [str(name).strip() for name in names]
        if (
            isinstance(names, str)
            or len(set(texts) - {""}) != len(texts)
            or len(texts) != len(self.class_names_)
        ):
            raise InputError(f"Give {len(self.class_names_)} different class names, not {names!r}.")
        self.class_names_ = texts
        return self

    def _class_index(self, label: Any) -> int:
        """The place of the class with this name or number."""
        for known in (self.class_names_, range(1, len(self.class_names_) + 1)):
            if label in known:
                return list(known).index(label)
        raise InputError(
            f"There is no class {label!r}; the classes are {listing(self.class_names_)}."
        )

    def _class_places(self, order: Sequence[Any]) -> Array:
        """The places of all classes, each named once."""
        places, count = np.array([self._class_index(c) for c in order]), len(self.class_names_)
        if sorted(places) != list(range(count)):
            raise InputError(f"order must name each of the {count} classes once, not {order!r}.")
        return places

    def _table_makers(self) -> dict[str, Callable[[], pd.DataFrame]]:
        """The tables that this fit has, by name."""
        raise NotImplementedError

    def table(self, name: str) -> pd.DataFrame:
        """One tidy table of results; `tables()` has them all."""
        self._require_fit()
        makers = self._table_makers()
        return makers[one_of("table", name, makers)]()

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of results, by name."""
        self._require_fit()
        return {name: make() for name, make in self._table_makers().items()}

    def summary(self) -> Summary:
        """The fit in brief, warnings first."""
        raise NotImplementedError

    def _registry(self, package: str) -> Any:
        self._require_fit()
        return super()._registry(package)


def modal_labels(posteriors: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """Each row's most probable column; ties go to the first."""
    values = posteriors.to_numpy()
    codes = np.where(np.isnan(values[:, 0]), -1, values.argmax(axis=1))
    if posteriors.columns.dtype.kind == "i":
        labels: Any = pd.arrays.IntegerArray(posteriors.columns.to_numpy()[codes], codes < 0)
    else:
        labels = pd.Categorical.from_codes(codes, posteriors.columns)
    return pd.Series(labels, posteriors.index, name=name)


def membership_table(posteriors: pd.DataFrame, name: str = "class") -> pd.DataFrame:
    """The modal class, its probability, and a column `p_<name>_<label>` for each class."""
    table = posteriors.add_prefix(f"p_{name}_")
    table.insert(0, name, modal_labels(posteriors, name).array)
    table.insert(1, f"{name}_probability", posteriors.to_numpy().max(axis=1))
    return table
