"""Walk along all of a chain's sequences at once, to draw paths or to find the best ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from latentia.arrays import Array
from latentia.data.sample import Sample
from latentia.numerics.simplex import draw_outcomes

if TYPE_CHECKING:
    from latentia.structure.chain import Chain


@dataclass(frozen=True)
class Walk:
    """The sequences of a sample under a chain with these parameters."""

    chain: "Chain"
    theta: Array
    sample: Sample

    def _steps(self) -> Iterator[tuple[int, Array, Array]]:
        """Each position after the first, with the units that reach it and their cases there."""
        bounds = self.sample.case_bounds
        units, lengths = np.arange(self.sample.n_units), np.diff(bounds)
        for position in range(1, int(lengths.max())):
            units = units[lengths[units] > position]
            yield position, units, bounds[units] + position

    def _next_chances(
        self,
        position: int,
        cases: Array,
        groups: Array,
        states: Array,
    ) -> Array:
        """For these cases, the chances of each class given the group class and the state before."""
        (first, second), n_classes, moves = (
            self.chain.n_moves,
            self.chain.n_classes,
            self.chain.choices[1],
        )
        if self.chain.order == 1 or position == 1:
            contexts = min(position - 1, first - 1) * n_classes + states % n_classes
        else:
            contexts = n_classes + min(position - 2, second - 1) * n_classes**2 + states
        contexts = contexts + np.minimum(groups, self.chain.n_movers - 1) * (
            len(self.chain.origins) // self.chain.n_movers
        )
        covariates = moves.covariates(self.sample)
        chances = moves.probabilities(
            self.chain.thetas(self.theta)[1],
            None if covariates is None else covariates[cases],
            contexts,
        )
        return np.where(
            groups[:, None] < self.chain.n_movers, chances, np.eye(n_classes)[states % n_classes]
        )

    def _first_chances(self, place: int, contexts: Array) -> Array:
        choice = self.chain.choices[place]
        return choice.probabilities(
            self.chain.thetas(self.theta)[place], choice.covariates(self.sample), contexts
        )

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """A class for each case, and a group class for each unit."""
        groups = draw_outcomes(self._first_chances(2, np.zeros(self.sample.n_units, np.int64)), rng)
        states = np.empty(self.sample.n_cases, np.int64)
        states[self.sample.case_bounds[:-1]] = draw_outcomes(self._first_chances(0, groups), rng)
        for position, units, cases in self._steps():
            drawn = draw_outcomes(
                self._next_chances(position, cases, groups[units], states[cases - 1]),
                rng,
            )
            states[cases] = drawn + (self.chain.order - 1) * self.chain.n_classes * (
                states[cases - 1] % self.chain.n_classes
            )
        return states % self.chain.n_classes, groups

    def best_paths(self, log_densities: Array) -> Array:
        """Each case's class on its person's most probable path and group class (Viterbi)."""
        n_units, best = self.sample.n_units, np.full(self.sample.n_units, -np.inf)
        shares = self._first_chances(2, np.zeros(n_units, np.int64))
        paths = np.zeros(self.sample.n_cases, np.int64)
        for group in range(self.chain.n_group_classes):
            with np.errstate(divide="ignore"):
                scores, own = self._best_paths_in(log_densities, np.full(n_units, group))
                scores += np.log(shares[:, group])
            paths = np.where((scores > best)[self.sample.unit_of_case], own, paths)
            best = np.maximum(best, scores)
        return paths

    def _best_paths_in(self, log_densities: Array, groups: Array) -> tuple[Array, Array]:
        n_classes, n_states, bounds = (
            self.chain.n_classes,
            self.chain.n_classes**self.chain.order,
            self.sample.case_bounds,
        )
        scores = np.full((self.sample.n_units, n_states), -np.inf)
        scores[:, :n_classes] = np.log(self._first_chances(0, groups)) + log_densities[bounds[:-1]]
        came_from, steps = np.zeros((self.sample.n_cases, n_states), np.int16), list(self._steps())
        for position, units, cases in steps:
            items = (
                cases.repeat(n_states),
                groups[units].repeat(n_states),
                np.tile(np.arange(n_states), len(units)),
            )
            chances = self._next_chances(position, *items).reshape(len(units), n_states, n_classes)
            # The class that drops out of the state is the axis to maximise over.
            joint = (scores[units, :, None] + np.log(chances) + log_densities[cases, None]).reshape(
                len(units), n_classes, n_states
            )
            scores[units] = joint.max(axis=1)
            came_from[cases] = (
                joint.argmax(axis=1) * (n_states // n_classes) + np.arange(n_states) // n_classes
            )
        states = np.empty(self.sample.n_cases, np.int64)
        states[bounds[1:] - 1] = scores.argmax(axis=1)
        for _, _, cases in reversed(steps):
            states[cases - 1] = came_from[cases, states[cases]]
        return scores.max(axis=1), states % n_classes
