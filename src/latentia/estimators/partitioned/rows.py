"""Apply a fitted model to the rows of partitioned data."""

from collections.abc import Callable
from functools import partial, wraps
from operator import methodcaller
from typing import Any, TypeVar, cast

import pandas as pd

from latentia.data.layout import Encoded
from latentia.data.partitions import compute, delayed, is_partitioned
from latentia.estimators.partitioned.data import added, detached, read_part, view
from latentia.estimators.partitioned.reading import partitions_of, require_names

F = TypeVar("F", bound=Callable[..., Any])


def by_partition(method: F) -> F:
    """Let a method that returns a row for each row of `data` take partitioned data, for which it
    returns a lazy Dask frame or series."""

    @wraps(method)
    def routed(self: Any, data: Any = None, **options: Any) -> Any:
        if data is None and self._fit_partitions is not None:
            partitions = self._fit_partitions.partitions
        elif is_partitioned(data):
            self._require_fit()
            partitions = partitions_of(self, data)
        else:
            return method(self, data, **options)
        return partitions.map_rows(
            partial(_rows, detached(self), method.__name__, options, data is None)
        )

    return cast(F, routed)


def summed_over(fit: Any, data: Any, tally: Callable[[Any, Encoded], Any]) -> Any:
    """The sum of `tally(fit, encoded)` over new partitions, with their weights as given."""
    fit._require_fit()
    require_names(fit, ("weights", "frequency_weights", "subpopulation"))
    task = delayed(partial(_tallied, detached(fit), tally))
    found = compute(task(part) for part in partitions_of(fit, data).parts)
    return added([own for own in found if own is not None])


def _rows(fit: Any, method: str, options: dict[str, Any], fitted: bool, frame: pd.DataFrame) -> Any:
    call = methodcaller(method, None if fitted else frame, **options)
    return call(view(fit, 1.0, frame) if fitted else fit)


def _tallied(fit: Any, tally: Callable[[Any, Encoded], Any], frame: pd.DataFrame) -> Any:
    return tally(fit, read_part(fit, fit.encoding_, 1.0, frame)) if len(frame) else None
