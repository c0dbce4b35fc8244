"""Which kernels make a sweep, and how often each runs."""

import numpy as np

from latentia.numerics.kernels import Kernel
from latentia.pitman_yor.collapsed import draw_labels, split_or_merge
from latentia.pitman_yor.latents import draw_latents, reflect_latents, shift_clusters
from latentia.pitman_yor.model import Observations, Priors
from latentia.pitman_yor.parameters import (
    draw_covariance,
    draw_location_variances,
    draw_locations,
    draw_process,
    factorise,
)
from latentia.pitman_yor.probit import draw_probit, renew_slopes
from latentia.pitman_yor.ranked import reseat_rows
from latentia.pitman_yor.screened import exchange_rows, open_or_close

_FEW_ROWS, _MOST_CYCLES = 500, 5


def _has_discrete(data: Observations) -> bool:
    return len(data.values) < len(data.low)


def _has_hidden(data: Observations) -> bool:
    return _has_discrete(data) or bool(np.isnan(data.values).any())


def given_partition(data: Observations) -> list[Kernel]:
    """The updates of all but the labels."""
    hidden = [draw_latents, shift_clusters] if _has_hidden(data) else []
    covariance = [draw_covariance, factorise]
    return [draw_locations, *hidden, draw_location_variances, *covariance, draw_process]


def plain_sweep(data: Observations) -> list[Kernel]:
    """The collapsed sampler of the shared model."""
    return [draw_labels, split_or_merge, *given_partition(data)]


def cycle(data: Observations, priors: Priors) -> list[Kernel]:
    """The plain sweep with the moves that help it, each as often as repays its cost.

    Behind discrete answers, overlapping clusters trade rows and correlations follow their latents
    by steps so small that many cheap moves go further than a few thorough ones.
    """
    steps = [draw_labels] * (not priors.varying) + [split_or_merge, *given_partition(data)]
    if not _has_discrete(data):
        return [reseat_rows] * (priors.varying or _has_hidden(data)) + steps
    trade = [exchange_rows, reflect_latents, draw_locations, draw_covariance, factorise]
    cheap = [open_or_close, renew_slopes, factorise, *trade, *trade]
    return [*steps, *cheap, draw_probit, factorise, *cheap, draw_latents, shift_clusters, *cheap]


def full_sweep(data: Observations, priors: Priors) -> list[Kernel]:
    """The sweep that fits use. Few rows of discrete answers leave several modes, between which
    chains pass seldom; there cycles cost little, so a sweep has several."""
    repeats = min(_FEW_ROWS // data.n_rows, _MOST_CYCLES) if _has_discrete(data) else 1
    return cycle(data, priors) * max(repeats, 1)
