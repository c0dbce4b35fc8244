"""Parameters that each class has for itself or shares with the others: their places and chart."""

import numpy as np

from latentia.arrays import Array


def tied_places(shared: Array, n_classes: int) -> Array:
    """Classes by their parameters: where each lies in a vector that holds a `shared` one once."""
    copies = np.where(shared, 1, n_classes)
    return np.asarray(np.cumsum(copies) - copies + np.outer(np.arange(n_classes), ~shared))


class TiedChart:
    """The logs of the `logged` entries of `theta`, and the others as they are.

    The statistics open with a derivative for each of `places`, in that entry itself; or, if
    `scored_in_logs`, in its coordinate.
    """

    def __init__(
        self, theta: Array, places: Array, logged: Array, at_bound: Array, *, scored_in_logs: bool
    ) -> None:
        self._theta, self._logged = theta, logged
        self._chained = logged & (not scored_in_logs)
        self._owners = np.eye(len(theta))[places.ravel()]
        self.size, self.at_bound = len(theta), at_bound

    def point(self, steps: Array) -> Array:
        """`theta` at these coordinates."""
        return np.where(self._logged, self._theta * np.exp(steps), self._theta + steps)

    def score(self, steps: Array, stats: Array) -> Array:
        """The gradient of the log-likelihood."""
        gradient = stats[..., : len(self._owners)] @ self._owners
        return np.asarray(gradient * np.where(self._chained, self.point(steps), 1.0))
