"""The fitting that all likelihood models share.

A family supplies `_encode` (frame to sample) and `_build` (encoding to model), and gets the rest.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from latentia.arrays import Array
from latentia.contracts import Problem, numbered
from latentia.data.frames import column
from latentia.data.layout import NO_WEIGHT, OUTSIDE, Encoded, Encoding
from latentia.data.partitions import is_partitioned
from latentia.engine.batch import LocalSource
from latentia.engine.model import Model
from latentia.engine.progress import Progress
from latentia.engine.search import Settings, Solution, search
from latentia.engine.threads import n_threads, one_blas_thread
from latentia.errors import (
    DataWarning,
    InputError,
    NoRowsError,
    collected_notes,
    one_of,
    positive_number,
    warn,
    whole_number,
)
from latentia.estimators.base import MOST_CLASSES, Mixture, generator
from latentia.estimators.findings import general_problems
from latentia.estimators.partitioned import reading
from latentia.estimators.partitioned.data import PartitionedData, added
from latentia.estimators.partitioned.errors import piece_design
from latentia.inference.criteria import information_criteria
from latentia.inference.identification import rank_deficiency

MOST_STARTS = 100_000
MOST_PARAMETERS = 200_000


@dataclass(repr=False, eq=False)
class LikelihoodMixture(Mixture):
    """Keywords that mean the same in every likelihood model.

    Parameters
    ----------
    n_classes
        The number of classes.
    weights
        Sampling weights: a column name, or a Series that is matched by index. They are rescaled to
        sum to the number of units with a positive weight.
    frequency_weights
        How many identical units each one stands for.
    missing
        Codes that mean "no answer": a list for all modelled columns, or a list per column.
    unseen
        What a category that the fit never saw is in new data: an "error", or "missing".
    baseline
        The class that membership logits are reported against.
    n_starts
        How many starting points to try. By default the number grows with the model, and more are
        added until two agree on the best.
    max_iter
        The most passes over the data for one start; 0 evaluates the model at `start`.
    tol
        A start has converged when the gain still to come is below this much per observed answer.
    n_jobs
        Threads; by default one per core. The result does not depend on it.
    random_state
        A seed.
    progress
        Whether to show a progress bar; by default, in a terminal after a second.
    """

    n_classes: int = 2
    _: KW_ONLY
    weights: Any = None
    frequency_weights: Any = None
    missing: Any = None
    unseen: str = "error"
    baseline: int = 1
    n_starts: int | None = None
    max_iter: int = 5_000
    tol: float = 1e-10
    n_jobs: int | None = None
    random_state: Any = None
    progress: bool | None = None

    _fit_partitions = cast(Any, None)  # the `PartitionedData` of a fit to a Dask frame

    # What a family defines

    def _encode(
        self, frame: pd.DataFrame, encoding: Encoding | None, weighted: bool = True
    ) -> Encoded:
        """The frame as a sample: under `encoding`, or without one, learning it. Unless `weighted`,
        weight columns are not needed and every unit counts once."""
        raise NotImplementedError

    def _learn(self, encoded: Encoded) -> Encoded:
        """The data with whatever more the encoding needs of all rows, which `_over` reaches."""
        return encoded

    def _measurement_step(self) -> Self | None:
        """For a fit in two steps, the unfitted model of the first."""
        return None

    def _build(self, encoding: Encoding) -> Model:
        """The model that the keywords describe."""
        raise NotImplementedError

    def _start(self, model: Model, encoded: Encoded) -> Array | None:
        """A first start, which also holds the values of whatever is fixed."""
        return None

    def _check(self, model: Model, encoded: Encoded) -> None:
        """Refuse a model that these data cannot support."""
        n_distinct = encoded.collapsed.n_cases
        if self.n_classes > n_distinct:
            raise InputError(
                f"n_classes={self.n_classes} exceeds the {n_distinct} distinct rows in the data;"
                " use fewer."
            )

    def _identification(self, model: Model, encoded: Encoded) -> list[Problem]:
        """Findings on identification. A family skips the rank check where theory settles it."""
        flat = rank_deficiency(model, encoded.collapsed, self._fit_solution.theta)
        message = (
            "The model is not identified: the information matrix has rank"
            f" {model.n_parameters - flat} for {model.n_parameters} parameters, so other estimates"
            " fit equally well. Use fewer classes or more indicators."
        )
        return [Problem("not identified", message, fatal=True)] if flat else []

    def _reserved_columns(self) -> dict[str, str]:
        """The columns that shared keywords name, which are therefore no indicators."""
        named = {option: getattr(self, option) for option in ("weights", "frequency_weights")}
        return {name: option for option, name in named.items() if isinstance(name, str)}

    # Fitting

    @one_blas_thread
    def fit(self, data: Any, y: None = None) -> Self:
        """Estimate the model from a pandas or Polars frame, or an array; `y` is ignored."""
        encoded = self._encode_anywhere(data)
        with Progress(f"Fitting {self.n_classes} classes", self.progress) as bar:
            self._fit_encoded(encoded, bar.update)
        for problem in self.problems_:
            warn(problem.message)
        return self

    def _read(self, frame: pd.DataFrame, encoding: Encoding | None, weighted: bool) -> Encoded:
        """`_encode`, within the subpopulation if there is one."""
        return self._encode(frame, encoding, weighted)

    def _encode_first(self, data: Any) -> Encoded:
        """Learn the encoding. Warnings about the data are raised, and also kept for the report."""
        self._settings()
        one_of("unseen", self.unseen, ("error", "missing"))
        with collected_notes() as notes:
            frame = self._first_frame(data)
            for name in self.missing if isinstance(self.missing, Mapping) else ():
                column(frame, name, "column in `missing`")
            encoded = self._read(frame, None, True)
            if encoded.n_units < 2:
                what = "row" if encoded.unit_ids is None else f"value of {encoded.unit_ids.name!r}"
                raise InputError(
                    f"Only {encoded.n_units} {what} has answers and a positive weight; at least 2"
                    " are needed."
                )
            self._warn_of_left_out(encoded.row_counts)
        self.data_notes_ = notes
        return encoded

    @one_blas_thread
    def _encode_anywhere(self, data: Any) -> Encoded:
        """The data ready for fitting. Partitions stay on the workers, and give their pilot."""
        found = None
        if is_partitioned(data):
            self._fit_partitions = found = reading.read(self, data)
            piece_design(self)  # a faulty design is refused before the search
        encoded = self._encode_first(data) if found is None else found.pilot
        with collected_notes() as notes:
            learned = self._learn(encoded)
        self.data_notes_ += notes
        if found is not None and learned.sample is not encoded.sample:
            self._fit_partitions = PartitionedData.encode(found.partitions, found.reader, learned)
        return learned

    def _over(self, encoded: Encoded, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The function's results on the parts of the data: `encoded` alone or, if it is a pilot,
        each partition under its encoding. Each of `arguments` has an entry for each part."""
        if self._fit_partitions is None:
            return [function(encoded, *(own for (own,) in arguments))]
        return list(self._fit_partitions.over(encoded.encoding, function, *arguments))

    def _warn_of_left_out(self, counts: Mapping[str, int]) -> None:
        for reason, count in counts.items():
            if count and reason not in ("read", NO_WEIGHT, OUTSIDE):
                warn(
                    f"{count:,} of {counts['read']:,} rows are left out of the estimation"
                    f" ({reason}).",
                    DataWarning,
                )

    def _sibling(self, **changes: Any) -> Self:
        """An unfitted model with these keywords changed, ready for data that this one encoded."""
        other = replace(self, **changes)
        for name in ("feature_names_in_", "n_features_in_", "variable_labels_", "data_notes_"):
            setattr(other, name, getattr(self, name))
        other._fit_partitions = self._fit_partitions
        return other

    def _settings(self, report: Callable[[float], None] = lambda done: None) -> Settings:
        whole_number("n_classes", self.n_classes, 1, MOST_CLASSES)
        return Settings(
            (
                None
                if self.n_starts is None
                else whole_number("n_starts", self.n_starts, 1, MOST_STARTS)
            ),
            whole_number("max_iter", self.max_iter, 0),
            positive_number("tol", self.tol, below=1),
            n_threads(self.n_jobs),
            report,
        )

    @one_blas_thread
    def _fit_encoded(
        self, encoded: Encoded, report: Callable[[float], None] = lambda done: None
    ) -> Self:
        """Estimate from data that are already encoded, and warn of nothing."""
        settings, model = self._settings(report), self._build(encoded.encoding)
        whole_number("baseline", self.baseline, 1, self.n_classes)
        if model.size > MOST_PARAMETERS:
            raise InputError(
                f"The model has about {model.size:,} parameters; the limit is {MOST_PARAMETERS:,}."
            )
        self._check(model, encoded)
        start = self._start(model, encoded)
        if start is None and settings.max_iter == 0:
            raise InputError("max_iter=0 evaluates the model at given values, so it needs `start`.")
        solution = self._search(model, encoded, settings, start)
        self.n_obs_, self.n_units_ = encoded.n_obs, encoded.n_units
        self.class_names_ = self._first_names(model)
        self.row_counts_ = encoded.row_counts
        self._adopt(encoded.encoding, model, solution)
        self._review(encoded)
        return self

    def _review(self, encoded: Encoded | None) -> None:
        """Diagnose the fit, on a pilot if need be, which must not stay in place of the data."""
        self._fit_data: Encoded | None = encoded
        self._diagnose()
        if self._fit_partitions is not None:
            self._fit_partitions.finish(self)

    def _first_names(self, model: Model) -> list[Any]:
        return list(numbered(model.n_classes))

    def _search(
        self, model: Model, encoded: Encoded, settings: Settings, start: Array | None
    ) -> Solution:
        source = self._fit_partitions and self._fit_partitions.source(model)
        rng, n_cells = generator(self.random_state), source and source.n_cells()
        return search(model, encoded.collapsed, settings, rng, start, source, n_cells)

    def _adopt(self, encoding: Encoding, model: Model, solution: Solution) -> None:
        """Take this solution as the fit."""
        self.encoding_, self._fit_model, self._fit_solution = encoding, model, solution
        self._fit_cache: dict[Any, Any] = {}
        masses = model.structure.class_masses(model.structure_stats(solution.stats))
        self.class_shares_ = masses / masses.sum()
        self.log_likelihood_, self.converged_, self.n_iter_ = (
            solution.log_likelihood,
            solution.converged,
            solution.n_iter,
        )
        self.n_free_parameters_, self.n_parameters_ = (
            model.n_parameters,
            self._count_parameters(model),
        )
        self.n_starts_, self.n_replicated_ = (
            len(solution.start_states),
            int(solution.start_reached_best.sum()),
        )
        criteria = information_criteria(self.log_likelihood_, self.n_parameters_, self.n_obs_)
        self.aic_, self.bic_, self.sabic_ = criteria["aic"], criteria["bic"], criteria["sabic"]

    def _count_parameters(self, model: Model) -> int:
        return model.n_parameters

    def _diagnose(self) -> None:
        found = general_problems(self._fit_model, self._fit_solution, self.max_iter)
        if not any(problem.kind == "degenerate" for problem in found):
            found = self._identification(self._fit_model, self._data("Checking a fit")) + found
        self.problems_ = sorted(found, key=lambda problem: not problem.fatal)

    @property
    def status_(self) -> str:
        """ "ok", or what keeps this fit from winning a comparison, such as "degenerate"."""
        return next((problem.kind for problem in self.problems_ if problem.fatal), "ok")

    def reorder_classes(self, order: Any) -> Self:
        """Put the classes in this order, given by their present names or numbers."""
        self._require_fit()
        model, old, data = self._fit_model, self._fit_solution, self._fit_partitions
        source = data.source(model) if data else self._source(self._data("Reordering"))
        places = self._class_places(order)
        theta = model.permute(old.theta, places, np.arange(model.structure.n_group_classes))
        stats = source.evaluate(theta[None])[1][0]
        self._adopt(self.encoding_, model, replace(old, theta=theta, stats=stats))
        if isinstance(self.class_names_[0], str):
            self.class_names_ = [self.class_names_[place] for place in places]
        self._review(data.pilot if data else self._fit_data)
        return self

    # For results

    def _data(self, purpose: str, data: Any = None, weighted: bool = True) -> Encoded:
        """`data` encoded, or else the fitted data, which a loaded model does not have."""
        self._require_fit()
        if data is not None:
            with one_blas_thread:
                return self._read(self._frame(data), self.encoding_, weighted)
        if self._fit_data is None:
            raise NoRowsError(
                f"{purpose} needs the data in memory, which a saved model does not hold, nor a"
                " fit to partitions; pass them, or fit again."
            )
        return self._fit_data

    def _source(self, encoded: Encoded) -> LocalSource:
        return LocalSource(self._fit_model, encoded.collapsed, n_threads(self.n_jobs))

    def _summed(self, tally: Callable[[Self], Any]) -> Any:
        """Sums that `tally` takes over a fit's rows, added up over the partitions if need be."""
        data = self._fit_partitions
        return tally(self) if data is None else added(data.each(self, tally))

    def _cached(self, key: Any, make: Callable[[], Any]) -> Any:
        """A result that is computed on first use. Those under text keys are saved with the
        model."""
        self._require_fit()
        if key not in self._fit_cache:
            with one_blas_thread:
                self._fit_cache[key] = make()
        return self._fit_cache[key]

    # Saving

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the results that are tied to this process, and can be had again."""
        state = dict(super().__getstate__())
        state.pop("_fit_partitions", None)
        if "_fit_cache" in state:
            state["_fit_cache"] = {k: v for k, v in self._fit_cache.items() if isinstance(k, str)}
        return state

    def _saved_attributes(self) -> tuple[str, ...]:
        return "n_obs_", "n_units_", "row_counts_", "class_names_", "problems_", "data_notes_"

    def _saved_state(self) -> dict[str, Any]:
        rebuilt, fitted = self._build(self.encoding_), self._fit_model  # as loading will build it
        if (rebuilt.size, rebuilt.n_parameters) != (fitted.size, fitted.n_parameters):
            raise InputError(
                "The keywords were changed after the fit and describe another model. Fit again, or"
                " set them back, before saving."
            )
        results = {key: value for key, value in self._fit_cache.items() if isinstance(key, str)}
        attributes = {name: getattr(self, name) for name in self._saved_attributes()}
        return {
            "encoding": self.encoding_,
            "solution": self._fit_solution,
            "results": results,
            **attributes,
        }

    def _restore(self, state: Mapping[str, Any]) -> None:
        for name in self._saved_attributes():
            setattr(self, name, state[name])
        self._settings()
        model, solution = self._build(state["encoding"]), state["solution"]
        if solution.theta.shape != (model.size,) or solution.stats.shape != (model.n_stats,):
            raise ValueError("the parameters do not fit the model")
        self._fit_data = None
        self._adopt(state["encoding"], model, solution)
        self._fit_cache.update(state["results"])
