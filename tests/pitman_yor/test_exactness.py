import importlib.util
import sys
from pathlib import Path

import pytest

from latentia.pitman_yor import collapsed, latents, parameters, probit, ranked, screened
from latentia.pitman_yor.collapsed import draw_labels, split_or_merge
from latentia.pitman_yor.latents import draw_latents, reflect_latents, shift_clusters
from latentia.pitman_yor.moves import cycle, plain_sweep, screened_cycle
from latentia.pitman_yor.parameters import draw_locations, factorise
from latentia.pitman_yor.ranked import reseat_rows
from latentia.pitman_yor.screened import exchange_rows, open_or_close
from tests.pitman_yor.exact import MIXED, enumeration_distance, geweke_score

# Independent draws leave a total variation of about 0.009. The largest of some 60 z-scores passes
# 4 once in 250 runs.
MOST_DISTANCE, MOST_SCORE = 0.015, 4

SCREENED = [open_or_close, exchange_rows]
ENUMERATED = {
    "labels": ("shared", [draw_labels]),
    "split-merge": ("shared", [split_or_merge] * 6),
    "reseating": ("shared", [draw_locations, reseat_rows]),
    "varying reseating": ("varying", [draw_locations, reseat_rows] * 2),
    "varying split-merge": ("varying", [split_or_merge] * 6),
    "ordinal labels": ("ordinal", [draw_labels, draw_locations, draw_latents, shift_clusters]),
    "ordinal reseating": ("ordinal", [reseat_rows, probit.draw_probit]),
    "screening": ("shared", [draw_locations, *SCREENED] * 3),
    "varying screening": ("varying", [draw_locations, *SCREENED] * 4),
    "ordinal screening": ("ordinal", [*SCREENED, reflect_latents, draw_locations] * 3),
}


def plain(data, priors):
    return plain_sweep(data)


JOINT = {
    "plain": (plain, {}),
    "shared": (cycle, {}),
    "varying": (cycle, {"varying": True}),
    "two vectors of rows": (cycle, {"varying": True, "n": 19}),
    "one continuous latent": (cycle, {"columns": MIXED[:1]}),
    "one varying latent": (cycle, {"columns": MIXED[:1], "varying": True}),
    "one discrete latent": (cycle, {"columns": MIXED[2:3]}),
    "fixed discount": (cycle, {"columns": MIXED[:1], "fixed_discount": 0.25}),
    "fixed strength": (cycle, {"columns": MIXED[:1], "fixed_strength": 0.8}),
    "negative strength": (cycle, {"columns": MIXED[:1], "fixed_strength": -0.2, "varying": True}),
    "ranks alone": (lambda *_: [reseat_rows], {"varying": True}),
    "screened, shared": (screened_cycle, {}),
    "screened, varying": (screened_cycle, {"varying": True}),
    "screened, three vectors of rows": (screened_cycle, {"varying": True, "n": 40}),
    "two varying latents": (cycle, {"columns": MIXED[:2], "varying": True, "n": 19}),
    "screening alone": (lambda *_: SCREENED * 2, {"varying": True, "n": 40}),
    "mirroring alone": (lambda *_: [reflect_latents], {"varying": True}),
    "renewal alone": (lambda *_: [probit.renew_slopes, factorise] * 2, {"columns": MIXED[1:]}),
    "probit alone": (lambda *_: [probit.draw_probit, factorise] * 2, {"columns": MIXED[1:]}),
}
QUICK = ["labels", "varying reseating", "ordinal labels", "ordinal screening"]


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in ENUMERATED]
)
def test_draws_match_the_enumerated_posterior(name):
    assert enumeration_distance(*ENUMERATED[name]) < MOST_DISTANCE


@pytest.mark.parametrize("name", JOINT)
def test_sweeps_keep_the_joint_distribution(name):
    moves, options = JOINT[name]
    assert geweke_score(moves, n_chains=300, rounds=20, **options) < MOST_SCORE


@pytest.mark.slow
@pytest.mark.parametrize("name", JOINT)
def test_sweeps_keep_the_joint_distribution_over_300_000_sweeps(name):
    moves, options = JOINT[name]
    assert geweke_score(moves, n_chains=3000, rounds=100, **options) < MOST_SCORE


def test_enumeration_notices_discarded_latents():
    assert enumeration_distance("ordinal", [draw_labels, draw_locations], 50_000) > 0.05


def with_fault(module, edits, folder):
    """A function that replaces the steps from `module` by those of an edited copy of it."""
    source = Path(module.__file__).read_text()
    for right, wrong in edits.items():
        assert source.count(right) == 1, right
        source = source.replace(right, wrong)
    path = folder / f"faulty_{folder.name}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    faulty = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(faulty)
    names = {id(value): name for name, value in vars(module).items()}
    return lambda steps: [getattr(faulty, names[id(s)]) if id(s) in names else s for s in steps]


JOINT_FAULTS = {
    "variances ignore the data": (
        parameters,
        {"square += chain.precision[j, j] * terms[0, k] / 2": "terms[1, k] = 0.0"},
    ),
    "latents omit the multiplier": (
        latents,
        {"mean, scale * (1 / math.sqrt(": "mean, splat(1 / math.sqrt("},
    ),
    "latents add the variance reduction": (
        latents,
        {"(1 / math.sqrt(chain.precision[j, j]))": "math.sqrt(2 - 1 / chain.precision[j, j])"},
    ),
    "determinant without logarithm": (parameters, {"* math.log(ratio)": "* ratio"}),
    "correlation prior without its product": (parameters, {"* math.log(diagonal)": "* 0.0"}),
    "discount omits the prior of the strength": (
        parameters,
        {
            "total = process[1] if chain.free": (
                "total = process[1] - process[0] + discount if chain.free"
            )
        },
    ),
    "stretch omits its Jacobian": (probit, {" - prior + log_jacobian": " - prior"}),
    "fresh slopes are too narrow": (probit, {"chain.q / 2)))": "chain.q)))"}),
    "mirror ignores the other latents": (
        latents,
        {"2.0 * (expected_error(chain, j, chain.errors, 0) - error)": "-2.0 * error"},
    ),
    "exchange counts the guess twice": (screened, {"target, -guessed)": "target, 0.0)"}),
}
ENUMERATION_FAULTS = {
    "labels": (
        collapsed,
        {  # counts from the start of the sweep
            "        _add(chain, labels[i], i, 1 / chain.multiplier[i])\n": (
                "        _add(chain, labels[i], i, 1 / chain.multiplier[i])\n"
                "        chain.members[i] = sizes[i]\n"
            ),
            "*= sizes[k] -": "*= max(chain.members[k], 1) -",
        },
    ),
    "varying reseating": (ranked, {"count) / SPARE_CLUSTERS": "count)"}),
    "screening": (screened, {"target, -guessed)": "target, 0.0)"}),
    "varying screening": (screened, {" - others * chain.process[0]": ""}),
    "ordinal screening": (screened, {"sizes[k] - chain.process[0]))": "sizes[k] + 1.0))"}),
    "varying split-merge": (collapsed, {" + size * math.log(spread[j])": ""}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", JOINT_FAULTS)
def test_the_joint_test_notices_a_fault(name, tmp_path):
    spoil = with_fault(*JOINT_FAULTS[name], tmp_path)
    # The strength's own step repairs most of the discount's fault, unless its prior is steep.
    steep = {"columns": MIXED[:1], "strength": (2.0, 8.0), "n_chains": 1500}
    options = steep if name.startswith("discount") else {"n_chains": 400}
    moves = screened_cycle if name.startswith(("fresh", "mirror", "exchange")) else cycle
    for varying in (False, True):
        score = geweke_score(lambda *model: spoil(moves(*model)), varying=varying, **options)
        assert score > MOST_SCORE


@pytest.mark.slow
@pytest.mark.parametrize("name", ENUMERATION_FAULTS)
def test_enumeration_notices_a_fault(name, tmp_path):
    case, steps = ENUMERATED[name]
    steps = with_fault(*ENUMERATION_FAULTS[name], tmp_path)(steps)
    assert enumeration_distance(case, steps) > 2 * MOST_DISTANCE
