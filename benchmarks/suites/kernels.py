"""How far each kernel that runs along the rows is from the limits of one core.

The core's rates are measured here. A kernel's needs per row are counted from its loops, to leading
order: multiplications (fused with an addition or not), stores of four doubles, and bytes of data
read. Its limit is the longest of the three times that these take at the full rate. A block's pass
includes the plain structure, and a structure's pass a block of two continuous columns.
"""

from functools import partial

import numpy as np
from numba import njit

import latentia as lt
from benchmarks.clusters import four_clusters
from benchmarks.data import roles, survey
from benchmarks.harness import least_time, timed
from benchmarks.suites.bayes import plain_chain
from benchmarks.suites.nmf import measurements
from benchmarks.suites.passes import our_pass
from benchmarks.suites.regressions import FORMULA, GROWTH, regressions, trajectories
from benchmarks.suites.structures import in_groups, panel
from latentia.numerics.lanes import REGISTER, WIDTH, load, splat, splat_two, store, total
from latentia.numerics.records import aligned
from latentia.pitman_yor import collapsed, latents, parameters, probit, ranked, screened
from latentia.pitman_yor.sweeps import sweep
from latentia.quantiles.basis import Design, spline_basis
from latentia.quantiles.elf import Loss, Rows
from latentia.quantiles.kernel_sums import slice_densities

N, K = 100_000, 4
EXP, LOG = 16, 15
"""The multiplications in one of each."""


@njit(fastmath={"contract"}, nogil=True)
def multiply(x, count):
    """Twelve registers of sums, so that none waits for its last multiplication."""
    a, b, c = splat_two(x), splat_two(2 * x), splat_two(3 * x)
    e, f, g = a + c, b + c, c + c
    for _ in range(count // (12 * REGISTER)):
        a, b, c, e, f, g = a * x + x, b * x + x, c * x + x, e * x + x, f * x + x, g * x + x
    return total(a + b + c + e + f + g)


@njit
def _store(target, count):
    for step in range(count // (WIDTH // 4)):
        store(target, step * WIDTH & 1023, splat(target[1024]))


@njit
def _read(source):
    summed = splat(0.0)
    for i in range(0, len(source), WIDTH):
        summed += load(source, i)
    return total(summed)


def core():
    """Nanoseconds per multiplication, per store, and per byte from main memory."""
    count, small, large = 10**8, aligned(1040), np.ones(2**26)
    works = (lambda: multiply(0.5, count), lambda: _store(small, count), lambda: _read(large))
    seconds = np.array([least_time(work) for work in works])
    return 1e9 * seconds / [count, count, large.nbytes]


def mix(k=K):
    return k * (EXP + 3) + LOG


def full(d):
    return K * (d * (d + 1) + 3 * d)


def glm(link, p=4, k=3):
    return k * (4 * p + p * (p + 1) / 2 + 8 + link) + mix(k)


def logit(outcomes, terms=3):
    pairs = outcomes * (outcomes - 1) / 2
    return outcomes * (EXP + 1) + 2 * (outcomes - 1) * terms + pairs * terms * (terms + 7) / 2


def classes(data, **options):
    return lt.LatentClassModel(**{"n_classes": K} | roles(data) | options), data


def with_z(data):
    return data.assign(z0=np.sin(np.arange(len(data))), z1=np.cos(2.0 * np.arange(len(data))))


def regression(family, drawn):
    """A lone binary answer would not identify the classes, so there a subject has ten."""
    subject = "id" if family == "binomial" else None
    model = lt.MixtureRegression(3, formula=FORMULA, family=family, subject=subject)
    return model, regressions(N, drawn, bool(subject))


def passes():
    """Name, model and data, then multiplications, stores and bytes per case."""
    two, correlated = 4 * 2 * K, {"correlated": True}
    yield "20 items", classes(survey(N, K, items=20)), 7 * K + LOG, 7, 16
    yield "8 counts", classes(survey(N, K, counts=8)), mix(), 12, 24
    for d in (10, 50):
        yield (
            f"{d} continuous, diagonal",
            classes(survey(N, K, measures=d)),
            4 * d * K + mix(),
            5,
            8 * d,
        )
        fit = classes(survey(N, K, measures=d, **correlated), covariance="VVV")
        spared = (K - 1) * d * (d + 1) / 2 * (d == 50)  # there a case may weigh in one class alone
        yield f"{d} continuous, full", fit, full(d) - spared + mix(), 3 * d * K / 4, 8 * d
    fit = classes(survey(N, K, measures=50), covariance="EEE")
    yield "50 continuous, one full matrix", fit, full(50) / K + 4 * 50 * K + mix(), 30, 400
    fit = classes(survey(N, K, measures=10, missing=0.2, **correlated), covariance="VVV")
    yield "10 continuous, full, a fifth missing", fit, full(10) + 55 * K + mix(), 60, 104
    yield "normal regression", regression("gaussian", "gaussian"), glm(0), 10, 56
    yield "Poisson regression", regression("poisson", "poisson"), glm(2 * EXP), 10, 56
    fit = regression("binomial", "binomial")
    yield "binomial regression, per 10 rows", fit, 10 * glm(2 * EXP + LOG) - 9 * mix(3), 140, 640
    fit = regression("negative_binomial", "poisson")
    yield "negative binomial regression", fit, glm(2 * EXP + 2 * LOG + 12), 13, 64
    fit = lt.GrowthMixture(3, **GROWTH), trajectories(N)
    yield "growth, per person of 5 rows", fit, 3 * 730 + mix(3), 3 * 110, 170
    fit = lt.NMFMixture(K, rank=5, covariates="age"), measurements(N, 11)
    yield "NMF, 50 columns, rank 5", fit, 3 * 5 * 50 + 85 + 85 * K + mix(), 40, 416
    fit = classes(with_z(survey(N, K, items=2, measures=2)), direct_effects={"q0": "z0 + z1"})
    yield "item with direct effects", fit, K * (logit(3) + 3 * EXP + LOG) + two + mix(), 35, 56
    fit = classes(
        in_groups(3 * N, 3, measures=4), n_classes=1, group="g", n_group_classes=3,
        group_model="additive_dispersion",
    )  # fmt: skip
    yield "random intercepts, 4 columns, per group", fit, 4 * 3 * (38 + LOG) + mix(3), 8, 96
    fit = classes(with_z(survey(N, K, measures=2)), covariates="z0 + z1")
    yield "logit shares, 2 covariates", fit, logit(K) + two + mix(), 14, 48
    fit = classes(in_groups(N, 25, measures=2), group="g", n_group_classes=3)
    yield "two levels, groups of 25", fit, 3 * (3 * K + LOG) + two + K * EXP, 10, 16
    data = panel(N // 4, measures=2)
    fit = lt.LatentTransitionModel(K, subject="id", time="wave", **roles(data)), data
    yield "Markov chain", fit, 3 * K * K + 3 * K + two + K * EXP, 13, 16


def sampler():
    """Name, seconds per row, and the same three counts. A store of one number counts as half."""
    data, columns = four_clusters(8_000)
    chain, steps = plain_chain(data, **columns)
    sweep(chain, steps, 1, 100)
    q, k, discrete = chain.q, int(chain.n_clusters[0]), chain.q - chain.n_continuous
    tail, quantile, own = EXP + 32, LOG + 42, (q + chain.n_continuous) / 2
    walk = q * q / 2 + 5 * q + discrete * (tail + quantile) + LOG
    needs = {
        collapsed.draw_labels: (q * q + (k + 1) * (4 * q + EXP + LOG), 5 * q),
        latents.draw_latents: (2 * q + discrete * (q + tail + quantile + 8), own + 2 * discrete),
        latents.reflect_latents: (2 * q + discrete * (q + 4) / 2, own + q / 2),
        latents.shift_clusters: (0, discrete),
        parameters.draw_locations: (q, q / 2),
        parameters.draw_covariance: (2 * q + q * (q + 1) / 2, own + q / 2),
        ranked.reseat_rows: ((k + 3) * walk + (k + 2) * EXP, (k + 3) * q),
        screened.exchange_rows: (k * (q * q / 2 + 10 * q + EXP), k * q / 4),
        probit.draw_probit: (2 * (q + 2) * (tail + LOG + 4) + tail + quantile, own + 2 * q),
        probit.renew_slopes: (3 * (tail + LOG + 4 + 2 * q), own + q),
    }
    for kernel, counts in needs.items():
        work = partial(sweep, chain, [kernel, parameters.factorise], 1, 10)
        work()
        seconds = timed(work, 0.3)[0] / 10
        name = f"{kernel._function.__name__}, {q} latents, {k} clusters"
        yield name, seconds / chain.n, *counts, 0


def quantiles():
    """The same for the quantile plot."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 10 * N))
    ones, centres, grid = np.ones(len(x)), np.linspace(-2, 2, 7), np.linspace(-3, 3, 512)
    seconds = least_time(lambda: slice_densities(x, y, ones, centres, 0 * centres, grid, 0.1))
    yield "densities in 7 slices", seconds / len(x), 7 * (EXP + 6), 20, 24
    x.sort()
    design = Design(spline_basis(x, ones, 10), x)
    loss = Loss(Rows.of(design, y, ones, ones), 0.5, 0.1, np.inf)  # so that it makes one pass
    seconds = least_time(lambda: loss.minimise(1.0, np.zeros(design.basis.size)))
    yield "quantile loss", seconds / len(x), EXP + LOG + 40, 6, 32


def run(quick):
    rates = core()
    yield dict(zip(("multiplication_ns", "store_ns", "byte_ns"), rates, strict=True))

    def row(name, seconds, *needs):
        limits = rates * needs
        return {
            "workload": name,
            "ns_per_row": 1e9 * seconds,
            "limit_ns": limits.max(),
            "limited_by": ("arithmetic", "stores", "memory")[limits.argmax()],
            "times_the_limit": 1e9 * seconds / limits.max(),
        }

    for name, (model, data), *needs in passes():
        model.set_params(n_starts=1, max_iter=20, random_state=0).fit(data)
        yield row(name, least_time(our_pass(model)) / model._fit_data.sample.n_cases, *needs)
    for name, seconds, *needs in (*sampler(), *quantiles()):
        yield row(name, seconds, *needs)
