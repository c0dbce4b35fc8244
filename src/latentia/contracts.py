"""What the engine, and everything written on top of it, asks of blocks and structures.

A part is an immutable description. Its parameters are a flat vector, `theta`, and a pass over data
leaves it a flat vector of statistics that add up across chunks, threads and machines. Methods that
take `theta`, `steps` or `stats` accept any leading axes unless they say otherwise.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from latentia.arrays import Array, Ints, Matrix, Vector
from latentia.charts import Chart
from latentia.data.given import Given
from latentia.data.sample import Sample
from latentia.data.stored import stored
from latentia.errors import InputError
from latentia.numerics.kernels import Kernel
from latentia.numerics.records import Record

TILE = 256
"""The most cases that a block's kernel is given at once."""

# What kernels return; the flags of several parts are combined with `|`.
OK = 0
FAILED = 1  # the parameters are invalid, or a class has emptied
DEGENERATE = 2  # from `maximise`: a variance is on its floor, where the likelihood has no maximum
UNSUPPORTED = 4  # from `maximise`: a class has fewer cases than its own variances need
PLAIN = 8  # from `prepare`: `density` will write densities, not add their logs


class Call(Record):
    """The second argument of a part's kernels.

    `density` and `gather` work on the `count` cases from `first` on, which lie in
    `values[class, column:]`. They may run on to the end of the last vector of lanes: `gather`
    finds zeros there.
    """

    theta: Vector
    stats: Vector
    values: Matrix
    first: int
    count: int
    column: int
    alone: int  # this is the only block, so `prepare` may return PLAIN
    starting: int  # `maximise` is making a start from a partition and may smooth it
    curvature: int  # when 0, only the first `n_score_stats` statistics are wanted

    @classmethod
    def between(cls, theta: Array, stats: Array) -> "Call":
        """The argument for calling `maximise` on its own."""
        counters = dict.fromkeys(("first", "count", "column", "alone", "starting", "curvature"), 0)
        return cls(theta=theta, stats=stats, values=np.zeros((0, 0)), **counters)


class Chunk(Record):
    """A run of whole units, as a structure's `posterior` kernel gets it.

    On entry `values[class, case] * exp(offset[case])` are the densities, and `unit_values[group
    class, unit]` the log densities of blocks attached to units. On return both hold posteriors
    times weights, with zeros to the end of the last vector, and `log_likelihood` holds each unit's
    own. Those arrays count from the chunk's start; the last three count from the sample's.
    """

    values: Matrix
    offset: Vector
    unit_values: Matrix
    log_likelihood: Vector
    first_unit: int
    n_units: int
    first_case: int
    n_cases: int
    weights: Vector
    repeats: Vector
    case_starts: Ints


class Kernels(NamedTuple):
    """A part's compiled steps, in the order of a pass. Each takes `(record, call)`."""

    prepare: Kernel | None
    """Turn `theta` into whatever the other kernels look up, if they look up anything."""
    visit: Kernel
    """A block adds log densities to `values`. A structure also gets the `Chunk` and fills it."""
    maximise: Kernel | None
    """Overwrite `theta` using `stats` and scratch alone. It may use up `stats`. One Newton step
    will do: the engine shortens any step that lowers the likelihood."""
    gather: Kernel | None = None
    """A block adds to `stats`, with weighted posteriors, never negative, in `values`. It cannot
    count on scratch that `visit` left, as other tiles may have come between."""
    collect: Kernel | None = None
    """Add statistics that were kept in scratch to `stats`, and zero that scratch."""

    def on(self, record: type[Record]) -> "Kernels":
        """The same steps for a record whose fields differ in type. `maximise` must use none of
        those fields' values."""
        steps = self._asdict().items()
        return self._replace(**{n: own.on(record) for n, own in steps if own and n != "maximise"})


@dataclass(frozen=True)
class Estimates:
    """A block of rows of the parameter table, in the user's units."""

    part: str
    values: Array
    """Leading axes as in `theta`, then one axis per entry of `axes`."""
    axes: Mapping[Any, Sequence[Any]]
    """The table column, or tuple of columns, that each axis runs along, and its labels."""
    link: Literal["identity", "log", "logit", "fisher"] = "identity"
    """The scale on which intervals are formed."""
    labels: Mapping[str, Any] = field(default_factory=dict)
    """Table columns that are the same in all these rows."""


class Part(ABC):
    """What blocks and structures have in common."""

    n_classes: int

    @property
    @abstractmethod
    def size(self) -> int:
        """The length of `theta`."""

    @property
    @abstractmethod
    def n_stats(self) -> int:
        """The number of statistics."""

    @property
    def n_score_stats(self) -> int:
        """How many leading statistics the score needs."""
        return self.n_stats

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def kernels(self, data: Record) -> Kernels:
        """The compiled steps for a record from `bind` or `rough`."""

    @property
    def penalised(self) -> bool:
        """Whether `maximise` has a prior, and so need not raise the likelihood."""
        return False

    @property
    def positive(self) -> Array:
        """The entries of `theta` that extrapolation must keep above zero."""
        return np.zeros(self.size, bool)

    @abstractmethod
    def bind(self, sample: Sample, span: int) -> Record:
        """Lay out the data for the kernels, which will be given at most `span` cases at once."""

    def rough(self, data: Record) -> Record | None:
        """What `bind` gave, in single precision; None unless that is much faster.

        Such passes only bring starts near a maximum. No estimate comes from them.
        """
        return None

    @abstractmethod
    def chart(self, theta: Array) -> Chart:
        """Coordinates for the free parameters around one `theta`."""

    def problems(self, theta: Array, stats: Array) -> list["Problem"]:
        """What a user should know about one fitted `theta`."""
        return []


@stored
@dataclass(frozen=True)
class Problem:
    """A finding about a fit. A `fatal` one keeps it from winning a comparison."""

    kind: str
    message: str
    fatal: bool = False


class Block(Part):
    """A measurement: how a class produces some of the answers."""

    on_units: bool = False
    """Whether it is attached to units and their group classes, not to cases."""
    softness: float = 0.0
    """The share of each case that a starting partition spreads over all classes."""
    starts_per_class: int = 100
    """How many starts a small problem gets by default, for each class after the first."""
    least_starts_per_class: int = 20
    """How many a large problem gets, for each class."""
    patience: int | None = None
    """Where EM cannot be trusted to arrive, the passes after which the finish takes over."""
    start_rounds: int = 1
    """How many times to gather and maximise on a starting partition."""

    @property
    def parts_alike_classes(self) -> bool:
        """Whether EM draws apart classes that start all but alike, as from a random partition."""
        return True

    @abstractmethod
    def initial(self) -> Array:
        """A valid `theta` from which starts are made; its classes may all be alike."""

    @abstractmethod
    def start_design(self, sample: Sample) -> Array:
        """Centred features of comparable spread, features by cases, to cluster for starts."""

    @abstractmethod
    def n_cells(self, sample: Sample) -> float:
        """The weighted number of observed answers, which scales the tolerance."""

    @abstractmethod
    def permute(self, theta: Array, order: Array) -> Array:
        """One `theta` whose class k is the given one's class `order[k]`."""

    @abstractmethod
    def profiles(self, theta: Array) -> Array:
        """Classes by standardised features of one `theta`, to match and tell apart classes."""

    @abstractmethod
    def estimates(self, theta: Array) -> list[Estimates]:
        """The parameters as users read them."""

    @abstractmethod
    def draw(
        self, theta: Array, sample: Sample, classes: Array, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Complete new answers, by name, for cases of these classes."""

    def as_cases(self, sample: Sample) -> tuple["Block", Sample]:
        """For a block on units: the same block on cases, and the units as its cases."""
        raise NotImplementedError

    def read(self, given: Given, theta: Array) -> Array:
        """One `theta` with the user's values in place of the given one's."""
        raise InputError("This model takes `start` only as a fitted model of the same form.")


class Structure(Part):
    """How classes are dealt to cases, and group classes to units."""

    n_group_classes: int
    exchangeable: bool = True
    """Whether the order of a unit's cases is immaterial."""

    @abstractmethod
    def start(self, sample: Sample, labels: Array, rng: np.random.Generator) -> Array:
        """One `theta` for each row of `labels`, a starts-by-cases array of partitions."""

    @abstractmethod
    def from_shares(self, shares: Array) -> Array:
        """A `theta` under which the classes have about these shares."""

    @abstractmethod
    def class_masses(self, stats: Array) -> Array:
        """The posterior mass of each class, among the cases that define the class shares."""

    def class_totals(self, stats: Array) -> Array:
        """The posterior mass of each class among all cases."""
        return self.class_masses(stats)

    def group_masses(self, stats: Array) -> Array:
        """The posterior mass of each group class."""
        return np.asarray(self.class_masses(stats).sum(axis=-1, keepdims=True))

    def class_order(self, stats: Array) -> Array:
        """The order in which one fit's classes are reported."""
        return np.argsort(-self.class_masses(stats), kind="stable")

    def group_order(self, stats: Array) -> Array:
        """The order in which one fit's group classes are reported."""
        return np.argsort(-self.group_masses(stats), kind="stable")

    @abstractmethod
    def permute(self, theta: Array, order: Array, group_order: Array) -> Array:
        """One `theta` with its classes and group classes taken in these orders."""

    @abstractmethod
    def estimates(self, theta: Array, stats: Array, baseline: int) -> list[Estimates]:
        """The parameters as users read them, with logits against the class `baseline`.

        Shares that depend on covariates are mean posteriors, and so come from `stats`.
        """

    def adopt(self, other: "Structure", theta: Array) -> Array | None:
        """Another fit's `theta` as this structure's own, if the two have the same form."""
        return theta if other == self else None

    def conditional_entropies(
        self,
        theta: Array,
        sample: Sample,
        log_densities: Callable[[], Array],
        group_posteriors: Array,
    ) -> Array | None:
        """Each case's entropy of class given group class, where that is not its plain entropy."""
        return None

    @abstractmethod
    def draw(self, theta: Array, sample: Sample, rng: np.random.Generator) -> tuple[Array, Array]:
        """A class for each case and a group class for each unit."""


def numbered(count: int) -> range:
    """Class labels as users see them."""
    return range(1, count + 1)


def twin_problems(profiles: Array, level: str) -> list[Problem]:
    """A finding on the first two "Classes" or "Group classes" that cannot be told apart."""
    for k, profile in enumerate(profiles[:-1] if profiles.size else ()):
        same = np.abs(profiles[k + 1 :] - profile).max(axis=1) < 1e-3
        if same.any():
            message = (
                f"{level} {k + 1} and {k + 2 + same.argmax()} are the same, so the model is not"
                f" identified; use fewer {level.lower()}."
            )
            return [Problem("not identified", message, fatal=True)]
    return []
