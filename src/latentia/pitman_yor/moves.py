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

_FEW_LATENTS = 6  # the probit move's cost grows with the latents, and its gain does not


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
    """The plain sweep with the moves that help it, each as often as repays its cost."""
    labels = [reseat_rows] * (priors.varying or _has_hidden(data))
    labels += [draw_labels] * (not priors.varying)
    steps = [*labels, split_or_merge, *given_partition(data)]
    if _has_discrete(data):
        cheap = [draw_locations, draw_latents, shift_clusters, draw_covariance, factorise]
        steps += [draw_probit, factorise] * (2 if len(data.low) <= _FEW_LATENTS else 1) + cheap
    return steps


def screened_cycle(data: Observations, priors: Priors) -> list[Kernel]:
    """For many rows of discrete answers. There overlapping clusters trade rows, and correlations
    follow their latents, by steps so small that many cheap moves outrun a few thorough ones."""
    steps = [draw_labels] * (not priors.varying) + [split_or_merge, *given_partition(data)]
    trade = [exchange_rows, reflect_latents, draw_locations, draw_covariance, factorise]
    cheap = [open_or_close, renew_slopes, factorise, *trade, *trade]
    probit = [draw_probit, factorise, renew_slopes, factorise]
    return [*steps, *cheap, *probit, *cheap, draw_latents, shift_clusters, *cheap]


def full_sweep(data: Observations, priors: Priors) -> list[Kernel]:
    """The sweep that fits use. Few rows of discrete answers leave several modes, between which
    chains pass seldom; there cycles cost little, so a sweep has several."""
    if not _has_discrete(data):
        return cycle(data, priors)
    if (repeats := min(400 // data.n_rows, 4)) < 2:
        return screened_cycle(data, priors)
    more = [draw_probit, factorise] * (3 if len(data.low) <= _FEW_LATENTS else 0)
    return (cycle(data, priors) + more) * repeats
