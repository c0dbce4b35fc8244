"""The latent Markov structure: a person's classes over occasions, within optional group classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from latentia.arrays import Array
from latentia.contracts import Estimates, Problem, numbered
from latentia.data.formulas import Design
from latentia.data.sample import Sample
from latentia.errors import listing
from latentia.numerics.kernels import Kernel
from latentia.numerics.records import aligned
from latentia.structure import chain_kernel
from latentia.structure.chain_walk import Walk
from latentia.structure.choice import Choice, ChoiceStructure, label_counts
from latentia.structure.independent import logit_estimates


class Origin(NamedTuple):
    """The context of a move. `previous` is -1 in a first-order move; `move` counts from 0."""

    group: int
    move: int
    previous: int
    current: int


@dataclass(frozen=True)
class Chain(ChoiceStructure):
    """A unit's cases are its consecutive occasions. Stayers, if any, are the last group class."""

    n_classes: int
    destinations: tuple[Any, ...] | None = None
    """The labels of the occasions after the first if each move has its own matrix, else None."""
    order: int = 1
    n_movers: int = 1
    stayers: bool = False
    covariates: Design | None = None
    transition_covariates: Design | None = None
    slopes_by_origin: bool = False
    group_covariates: Design | None = None

    exchangeable = False

    @property
    def n_group_classes(self) -> int:  # type: ignore[override]
        return self.n_movers + self.stayers

    @property
    def n_moves(self) -> tuple[int, int]:
        """The numbers of first-order and of second-order matrices in each group class."""
        varying = len(self.destinations) - (self.order - 1) if self.destinations else 1
        return (varying, 0) if self.order == 1 else (1, varying)

    @cached_property
    def origins(self) -> list[Origin]:
        """The contexts of the choice of the next class, in order."""
        first, second = self.n_moves
        classes = range(self.n_classes)
        own = [
            *product(range(first), [-1], classes),
            *product(range(1, second + 1), classes, classes),
        ]
        return [Origin(group, *rest) for group in range(self.n_movers) for rest in own]

    @cached_property
    def choices(self) -> Sequence[Choice]:
        keys = [
            (o.group, o.previous, o.current) if self.slopes_by_origin else (o.group, o.move)
            for o in self.origins
        ]
        sets = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        n_groups = self.n_group_classes
        return (
            Choice(
                n_groups, self.n_classes, self.covariates, tuple(range(n_groups)), on_units=True
            ),
            Choice(
                len(keys),
                self.n_classes,
                self.transition_covariates,
                tuple(sets[key] for key in keys),
            ),
            Choice(1, n_groups, self.group_covariates, on_units=True),
        )

    @property
    def visit(self) -> Kernel:
        return chain_kernel.visit

    def bind(self, sample: Sample, span: int) -> chain_kernel.Sequences:
        n_states = self.n_classes**self.order
        filtered, predicted = aligned(2, self.n_group_classes, span, n_states)
        return chain_kernel.Sequences(
            **self.bind_choices(sample, span),
            n_movers=self.n_movers,
            order=self.order,
            n_first_moves=self.n_moves[0],
            n_second_moves=self.n_moves[1],
            filtered=filtered,
            predicted=predicted,
            smoothed=aligned(2, n_states),
        )

    def _sticky(self, shares: Array, staying: Array) -> Array:
        """Rows for every origin: stay with its group class's chance, else draw from `shares`."""
        group, _, _, current = np.array(self.origins).T
        chance = staying[..., group, None]
        return np.asarray(
            chance * np.eye(self.n_classes)[current] + (1 - chance) * shares[..., None, :]
        )

    def start(self, sample: Sample, labels: Array, rng: np.random.Generator) -> Array:
        """Chains of random persistence, half-way to the moves between the partition's labels."""
        n_starts, n_classes, weights = len(labels), self.n_classes, sample.case_weights.copy()
        shares = label_counts(labels, n_classes, weights) + 0.5
        shares /= shares.sum(axis=1, keepdims=True)
        weights[sample.case_bounds[:-1]] = 0
        moves = (
            label_counts(labels[:, :-1] * n_classes + labels[:, 1:], n_classes**2, weights[1:])
            + 0.5
        )
        moves = moves.reshape(n_starts, n_classes, n_classes)[
            :, [origin.current for origin in self.origins]
        ]
        rows = moves / moves.sum(axis=2, keepdims=True) + self._sticky(
            shares, rng.random((n_starts, self.n_movers))
        )
        first = shares[:, None].repeat(self.n_group_classes, axis=1)
        if self.n_group_classes > 1:
            first, rows = (values * rng.uniform(0.3, 1, values.shape) for values in (first, rows))
        return self.join_counts(first, rows, np.ones((n_starts, 1, self.n_group_classes)))

    def from_shares(self, shares: Array) -> Array:
        shares, n_groups = shares / shares.sum(), self.n_group_classes
        rows = self._sticky(shares, np.linspace(0.6, 0.2, self.n_movers))
        return self.join_counts(np.tile(shares, (n_groups, 1)), rows, np.ones((1, n_groups)))

    def class_masses(self, stats: Array) -> Array:
        return np.asarray(self.choices[0].counts(stats).sum(axis=-2))

    def move_counts(self, stats: Array) -> Array:
        """Origins by destinations: the expected numbers of the movers' moves."""
        return self.choices[1].counts(self.stats(stats)[1])

    def class_totals(self, stats: Array) -> Array:
        return np.asarray(self.class_masses(stats) + self.move_counts(stats).sum(axis=-2))

    def group_masses(self, stats: Array) -> Array:
        return self.stats(stats)[2][..., : self.n_group_classes]

    def group_order(self, stats: Array) -> Array:
        movers = np.argsort(-self.group_masses(stats)[: self.n_movers], kind="stable")
        return np.append(movers, np.arange(self.n_movers, self.n_group_classes))

    def permute(self, theta: Array, order: Array, group_order: Array) -> Array:
        places = {origin: place for place, origin in enumerate(self.origins)}
        before = np.append(order, -1)
        contexts = [
            places[Origin(group_order[o.group], o.move, before[o.previous], order[o.current])]
            for o in self.origins
        ]
        orders = (group_order, order), (np.array(contexts), order), (np.arange(1), group_order)
        triples = zip(self.choices, self.thetas(theta), orders, strict=True)
        return np.concatenate([choice.permute(own, *its) for choice, own, its in triples])

    def origin_labels(self, origin: Origin) -> dict[str, Any]:
        """A context as columns of a table; `occasion` is the one moved to."""
        labels: dict[str, Any] = {"from_class": origin.current + 1}
        if self.order == 2:
            labels["previous_class"] = origin.previous + 1 or None
        if self.destinations:
            labels["occasion"] = self.destinations[origin.move]
        return labels | ({"group_class": origin.group + 1} if self.n_group_classes > 1 else {})

    def estimates(self, theta: Array, stats: Array, baseline: int) -> list[Estimates]:
        initial, moves, groups = self.choices
        thetas = self.thetas(theta)
        counts = self.stats(stats)
        by_class = {"class": numbered(self.n_classes)}
        by_group = {"group_class": numbered(self.n_group_classes)}
        first, found = initial.shares(thetas[0], counts[0]), list[Estimates]()
        group_shares = groups.shares(thetas[2], counts[2])[..., 0, :]
        found.append(
            Estimates("share", (group_shares[..., None] * first).sum(axis=-2), by_class, "logit")
        )
        if self.n_group_classes > 1:
            found.append(Estimates("group_share", group_shares, by_group, "logit"))
            found.append(Estimates("share_by_group_class", first, by_group | by_class, "logit"))
        labels = [self.origin_labels(origin) for origin in self.origins]
        by_origin = {tuple(labels[0]): [tuple(own.values()) for own in labels]}
        found.append(
            Estimates(
                "transition", moves.shares(thetas[1], counts[1]), by_origin | by_class, "logit"
            )
        )
        found += logit_estimates("coefficient", initial, thetas[0], baseline, contexts=by_group)
        found += logit_estimates("group_coefficient", groups, thetas[2], 0, "group_class")
        return found + (self._move_logits(thetas[1], baseline) if moves.design else [])

    def _move_logits(self, theta: Array, baseline: int) -> list[Estimates]:
        """Against staying if slopes differ by origin, else against entering `baseline`. Slopes
        are listed once, without the labels that they do not depend on."""
        moves = self.choices[1]
        assert moves.design is not None
        assert moves.slope_sets is not None
        logits, intercepts, slopes = moves.coefficients(theta), [], {}
        idle = ("occasion",) if self.slopes_by_origin else ("from_class", "previous_class")
        for place, origin in enumerate(self.origins):
            against = origin.current if self.slopes_by_origin else baseline
            labels = self.origin_labels(origin)
            own = np.delete(
                logits[..., place, :, :] - logits[..., place, against, None, :], against, axis=-2
            ).mT
            outcomes = {"class": [k for k in numbered(self.n_classes) if k != against + 1]}
            part = "second_order_coefficient" if origin.previous >= 0 else "transition_coefficient"
            intercepts.append(
                Estimates(part, own[..., 0, :], outcomes, labels=labels | {"variable": "Intercept"})
            )
            kept = {name: label for name, label in labels.items() if name not in idle}
            axes = {"variable": moves.design.terms, **outcomes}
            slopes[moves.slope_sets[place]] = Estimates(part, own[..., 1:, :], axes, labels=kept)
        return intercepts + list(slopes.values())

    def problems(self, theta: Array, stats: Array) -> list[Problem]:
        thin = np.flatnonzero(self.move_counts(stats).sum(axis=-1) < 1)
        rows = [
            " ".join(
                f"{k.replace('_', ' ')} {v}"
                for k, v in self.origin_labels(self.origins[i]).items()
                if v is not None
            )
            for i in thin
        ]
        message = (
            f"Less than one move is expected {listing(rows, 4)}, so those transition probabilities"
            " rest on no data."
        )
        return super().problems(theta, stats) + [Problem("unsupported", message)] * bool(rows)

    def draw(self, theta: Array, sample: Sample, rng: np.random.Generator) -> tuple[Array, Array]:
        return Walk(self, theta, sample).draw(rng)
