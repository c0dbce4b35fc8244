"""Weighted means and cross-products that add up over partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from latentia.arrays import Array
from latentia.data.layout import Encoded

Over = Callable[..., list[Any]]
"""Runs a function of `Encoded` on each part of the data; see `LikelihoodMixture._over`."""


@dataclass(frozen=True)
class Scatter:
    """Some columns' total weight, means, and sums of products about the means."""

    weight: float
    mean: Array
    products: Array

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Scatter":
        """From rows by columns."""
        weight = float(weights.sum())
        mean = weights @ values / (weight or 1)
        centred = values - mean
        return cls(weight, mean, centred.T * weights @ centred)

    def __add__(self, other: "Scatter") -> "Scatter":
        """The rows of both (Chan, Golub and LeVeque 1979)."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        between = self.weight * share * np.outer(gap, gap)
        return Scatter(weight, self.mean + share * gap, self.products + other.products + between)

    @property
    def sd(self) -> Array:
        """The population SDs."""
        return np.asarray(np.sqrt(np.diag(self.products) / self.weight))

    @property
    def about_zero(self) -> Array:
        """The sums of products of the values themselves."""
        return np.asarray(self.products + self.weight * np.outer(self.mean, self.mean))


def scatter_over(over: Over, columns: Callable[[Encoded], Array]) -> Scatter:
    """Of the cases-by-columns array that `columns` reads, in all the data."""
    parts: list[Scatter] = over(partial(_of_part, columns))
    return reduce(Scatter.__add__, parts)


def _of_part(columns: Callable[[Encoded], Array], encoded: Encoded) -> Scatter:
    return Scatter.of(columns(encoded), encoded.sample.case_weights)
