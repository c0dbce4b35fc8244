"""What a user must know about any likelihood fit before trusting it."""

import numpy as np

from latentia.contracts import Problem, twin_problems
from latentia.engine.model import Model
from latentia.engine.search import Solution
from latentia.errors import listing

SMALL_SHARE = 0.05


def general_problems(model: Model, solution: Solution, max_iter: int) -> list[Problem]:
    """Findings about the search and the classes' sizes, then those of the model's parts."""
    found, n_starts = [], len(solution.start_states)
    if not solution.converged and max_iter > 0:
        message = (
            f"The fit did not converge in {solution.n_iter:,} passes; raise max_iter or use fewer"
            " classes."
        )
        found.append(Problem("not converged", message, fatal=True))
    if n_starts > 1 and solution.start_reached_best.sum() == 1:
        message = (
            f"Only 1 of {n_starts} starts reached the best log-likelihood, so a better one may"
            " exist; raise n_starts."
        )
        found.append(Problem("not replicated", message))
    found += twin_problems(model.profiles(solution.theta), "Classes")
    found += twin_problems(model.profiles(solution.theta, on_units=True), "Group classes")
    return found + _size_problems(model, solution) + model.problems(solution.theta, solution.stats)


def _size_problems(model: Model, solution: Solution) -> list[Problem]:
    stats, found = model.structure_stats(solution.stats), []
    levels = (
        ("Class", "cases", model.structure.class_totals(stats)),
        ("Group class", "groups", model.structure.group_masses(stats)),
    )
    for level, members, masses in levels:
        shares = masses / masses.sum()
        if masses.min() < 0.5:
            message = (
                f"{level} {masses.argmin() + 1} is empty ({masses.min():.2f} {members}); use fewer."
            )
            found.append(Problem("empty class", message, fatal=True))
        elif len(small := np.flatnonzero(shares < min(SMALL_SHARE, 0.25 / len(shares)))):
            message = (
                f"{level} {listing(small + 1)} is small ({shares.min():.1%}, about"
                f" {masses.min():,.0f} {members}{' in the smallest' * (len(small) > 1)}), so its"
                " estimates may be unstable."
            )
            found.append(Problem("small class", message))
    return found
