"""A fit to partitions equals the fit in memory. These run on Dask's single-threaded scheduler;
tests/engine/test_cluster.py has the real cluster."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import latentia as lt
from latentia.data import pilot
from latentia.estimators import uncertain
from latentia.measurement.low_rank import bases
from tests.surveys import ITEMS, panel, yes_no

RNG, N = np.random.default_rng(1), 1_500
SURVEY = yes_no(N).assign(
    w=np.linspace(1, 9, N) * RNG.uniform(0.5, 1.5, N),
    copies=RNG.integers(0, 3, N),
    school=RNG.integers(100, size=N),
    stratum=RNG.integers(6, size=N),
    psu=RNG.integers(3, size=N),
    inside=RNG.random(N) < 0.8,
    x=lambda frame: frame["truth"] + RNG.normal(size=N),
    y=lambda frame: frame["x"] * (1 - 3 * frame["truth"]) + RNG.normal(size=N),
    text=lambda frame: frame["a"].map({0: "no", 1: "yes"}),
)
SURVEY.loc[[3, 700, 701, 1499], "text"] = "rarely"
SURVEY.loc[5:9, [*ITEMS, "text", "x"]] = np.nan
SURVEY.loc[20:29, "age"], SURVEY.loc[40:49, "w"] = np.nan, 0
GROUPED = SURVEY.assign(
    school=(SURVEY["school"] * 2 + (SURVEY["truth"] ^ (RNG.random(N) < 0.2))).map("s{}".format)
)
PANEL = panel(400, 4).sample(frac=0.9, random_state=0).assign(w=lambda frame: 1 + frame["id"] % 5)
CURVES = PANEL.assign(
    y=lambda f: 2 * f["wave"] * (f["id"] % 3 == 0) + np.sin(f["id"]) + RNG.normal(size=len(f))
)

# Sorted, so that partitions differ; the first has no weight, and the last no covariate.
SORTED = SURVEY.sort_values("x", ignore_index=True).assign(y=lambda frame: frame["y"] + 100)
SORTED.loc[:380, "w"], SORTED.loc[1120:, "age"] = 0, np.nan
SORTED.loc[:380, "text"] = "unweighted"
OUTSIDE = SURVEY.assign(
    inside=SURVEY["inside"] & (SURVEY.index < 1100), size=lambda f: 900 + f["stratum"]
)
SIZES = pd.DataFrame(
    (RNG.normal(8, 1, (N, 2)) + np.c_[6 * SURVEY["truth"], SURVEY["w"]])
    @ [[4, 3, 1, 0.5], [0.5, 1, 2, 4]]
    + RNG.normal(size=(N, 4)),
    columns=list("pqrs"),
).assign(w=SURVEY["w"], copies=SURVEY["copies"], z=SURVEY["w"] + RNG.normal(size=N))
SIZES.loc[::30, ["p", "q"]] += RNG.normal(0, 20, (N // 30, 2)).clip(-20)
REPEATED = CURVES.assign(x=lambda f: 50 + f["y"] + 4 * f["truth"], stratum=lambda f: f["id"] % 7)

MIXED = {"categorical": ["text", *"bcdef"], "continuous": "x"}
DESIGN = {"weights": "w", "strata": "stratum", "psu": "psu"}
CHAIN = {"categorical": ITEMS[:4], "subject": "id", "time": "wave", "weights": "w"}
GRAND = {"center": "grand", "scale": "grand"}
TWO_STEP = {"estimation": "two-step", "covariates": "age"}
PARTS = {"rank": 2, "indicators": list("pqrs"), "covariates": "z", "weights": "w"}
QUICK = ("design", "panel", "two-step", "noise", "prior", "strata", "nmf")
CASES = {
    "two-step": (lt.LatentClassModel, SORTED, MIXED | TWO_STEP | GRAND | {"weights": "w"}),
    "two-step design": (lt.LatentClassModel, SURVEY, MIXED | TWO_STEP | DESIGN),
    "two-step groups": (
        lt.LatentClassModel,
        GROUPED,
        {"binary": ITEMS, "group": "school"} | TWO_STEP,
    ),
    "two-step observed": (lt.LatentClassModel, SURVEY, MIXED | TWO_STEP | {"errors": "observed"}),
    "grand": (
        lt.LatentClassModel,
        SURVEY,
        MIXED | DESIGN | GRAND | {"frequency_weights": "copies"},
    ),
    "grand panel": (
        lt.LatentTransitionModel,
        REPEATED,
        CHAIN | {"continuous": "x", "center": "grand", "strata": "stratum"},
    ),
    "person": (
        lt.LatentClassModel,
        REPEATED.groupby("id").filter(lambda rows: len(rows) > 2),
        {
            "binary": ITEMS[:4],
            "continuous": "x",
            "group": "id",
            "center": "person",
            "scale": "grand",
        },
    ),
    "noise": (
        lt.LatentClassModel,
        SIZES,
        {"continuous": list("pq"), "covariance": "EEE", "noise": True, "weights": "w"},
    ),
    "prior": (
        lt.LatentClassModel,
        SURVEY,
        MIXED
        | GRAND
        | {
            "prior": {"shrinkage": 50, "dof": 50},
            "category_prior": 50,
            "weights": "w",
            "frequency_weights": "copies",
        },
    ),
    "strata": (
        lt.LatentClassModel,
        OUTSIDE,
        MIXED
        | DESIGN
        | {"psu": None, "fpc": "size", "subpopulation": "inside", "frequency_weights": "copies"},
    ),
    "fpc": (lt.MixtureRegression, SURVEY, {"formula": "y ~ x", "fpc": 0.4}),
    "nmf": (lt.NMFMixture, SIZES, PARTS),
    "fixed basis": (lt.NMFMixture, SIZES, PARTS | {"fix_basis": True, "basis_init": "kmeans"}),
    "two-stage": (
        lt.NMFMixture,
        SIZES,
        PARTS | {"method": "two-stage", "basis_init": "nmf", "variance_floor": 0.01},
    ),
    "plain": (lt.LatentClassModel, SURVEY, {"binary": ITEMS, "frequency_weights": "copies"}),
    "weighted": (lt.LatentClassModel, SURVEY, MIXED | {"weights": "w", "covariates": "log(age)"}),
    "design": (lt.LatentClassModel, SURVEY, MIXED | DESIGN | {"subpopulation": "inside"}),
    "groups": (lt.LatentClassModel, GROUPED, {"binary": ITEMS, "group": "school"}),
    "regression": (lt.MixtureRegression, SURVEY, {"formula": "y ~ x", "weights": "w"}),
    "growth": (lt.GrowthMixture, CURVES, {"formula": "y ~ wave", "subject": "id", "random": "1"}),
    "panel": (lt.LatentTransitionModel, PANEL, CHAIN),
    "sorted panel": (
        lt.LatentTransitionModel,
        panel(400, 4).assign(w=1),
        CHAIN | {"stayers": True},
    ),
}


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr(pilot, "MOST_PILOT_ROWS", 400)
    monkeypatch.setattr(bases, "_MOST_ROWS", 600)
    with dask.config.set(scheduler="sync"):
        yield


def split(frame, count=4):
    return dd.from_pandas(frame, count, sort=False)


@pytest.mark.parametrize(
    "case",
    [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in CASES],
)
def test_every_result_equals_the_one_in_memory(case, tmp_path):
    kind, frame, options = CASES[case]
    local, spread = (
        kind(2, **options, n_starts=4, tol=1e-13, random_state=0).fit(data)
        for data in (frame, split(frame))
    )
    assert len(spread._fit_partitions.pilot.frame) < len(frame) / 2
    assert spread.log_likelihood_ == pytest.approx(local.log_likelihood_, abs=1e-6)
    assert (spread.row_counts_, spread.n_units_) == (local.row_counts_, local.n_units_)
    assert getattr(spread, "group_sizes_", None) == getattr(local, "group_sizes_", None)
    assert spread.criteria() == pytest.approx(local.criteria(), rel=1e-5)
    assert (local.parameters()["std_error"].notna().mean() > 0.7) != ("prior" in options)
    assert spread.score(split(frame[9:], 3)) == pytest.approx(local.score(frame[9:]), rel=1e-6)
    close = {"rtol": 2e-3, "atol": 2e-5}  # the searches stop at different points near the maximum
    for name in set(spread.tables()) - {"fit", "starts", "curves", "history"}:
        pd.testing.assert_frame_equal(spread.table(name), local.table(name), obj=name, **close)
    pd.testing.assert_frame_equal(spread.memberships().compute(), local.memberships(), **close)
    spread.save(tmp_path / "model")
    labels = lt.load(tmp_path / "model").predict(split(frame, 3)).compute()
    pd.testing.assert_series_equal(labels, local.predict(frame))


def test_a_folder_of_parquet_files_with_an_empty_one(tmp_path):
    for name, rows in {"0": slice(700), "1": slice(0), "2": slice(700, None)}.items():
        SURVEY[rows].to_parquet(tmp_path / f"{name}.parquet", index=False)
    model = lt.LatentClassModel(**MIXED, n_starts=4, random_state=0)
    local, spread = (lt.enumerate_classes(model, data, [1, 2]) for data in (SURVEY, tmp_path))
    np.testing.assert_allclose(spread.table["bic"], local.table["bic"], atol=1e-4)
    ours, theirs = (own.best.encoding_.indicators.variables["x"] for own in (spread, local))
    assert (ours.mean, ours.sd) == pytest.approx((theirs.mean, theirs.sd), rel=1e-12)
    assert spread.best.labels_.compute().tolist() == local.best.labels_.tolist()
    assert spread.best.data_notes_ == local.best.data_notes_
    spread.report(tmp_path / "report.html")
    assert "1,495" in (tmp_path / "report.html").read_text("utf-8")


def folder_of(path, parts):
    path.mkdir()
    for number, part in enumerate(parts):
        part.to_parquet(path / f"{number}.parquet", index=False)
    return path


def fits_alike(model, frame, data):
    model.set_params(n_starts=2, random_state=0)
    local, spread = clone(model).fit(frame), model.fit(data)
    assert (spread.n_units_, spread.n_parameters_) == (local.n_units_, local.n_parameters_)
    assert spread.log_likelihood_ == pytest.approx(local.log_likelihood_, abs=1e-4)
    return local, spread


WAVES = panel(400, 4).assign(unused=0.5)
PEOPLE = {"binary": ITEMS[:4], "subject": "id", "time": "wave"}
LAYOUTS = {
    "a file for two waves": [WAVES[WAVES["wave"] < 3], WAVES[WAVES["wave"] >= 3]],
    "sorted, and cut inside people": [WAVES[:402], WAVES[402:800], WAVES[800:1202], WAVES[1202:]],
    "sorted, and cut between people": [WAVES[:400], WAVES[400:800], WAVES[800:]],
    "categories in one file only": [
        WAVES[WAVES["wave"] == wave].astype({"a": str}).astype({"a": kind})
        for wave, kind in enumerate(["str", "category", "str", "str"], 1)
    ],
    "categories in the first file only": [
        WAVES[WAVES["wave"] == wave].astype({"a": str}).astype({"a": kind})
        for wave, kind in enumerate(["category", "str", "str", "str"], 1)
    ],
    "identifiers of several types": [
        WAVES[WAVES["wave"] == wave].astype({"id": kind})
        for wave, kind in enumerate(["int64", "float64", "int32", "Int64"], 1)
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_people_stay_whole_however_files_hold_them(layout, tmp_path):
    """Dask merges files when it reads few of their columns, and the fewer, the more."""
    frame, path = pd.concat(LAYOUTS[layout]), folder_of(tmp_path / "data", LAYOUTS[layout])
    local, spread = fits_alike(lt.LatentTransitionModel(2, **PEOPLE), frame, path)
    assert local.score(path) == pytest.approx(local.score(frame), rel=1e-10)
    np.testing.assert_allclose(local.predict_proba(path).compute(), local.predict_proba(frame))
    files = dd.read_parquet(path)
    assert spread.labels_.npartitions == files.npartitions
    assert spread.labels_.compute().tolist() == local.labels_.tolist()


def test_numbers_in_folder_names_are_numbers(tmp_path):
    frame = CURVES.assign(site=np.where(CURVES["id"] % 2, "north", "south"))
    frame.to_parquet(tmp_path, partition_cols=["wave", "site"], index=False)
    model = lt.GrowthMixture(2, formula="y ~ wave", subject="id", random="1", covariates="site")
    fits_alike(model, frame, tmp_path)


IN_FOLDERS = {
    "numbers": ([4, 8, 12, 16], "ordinal"),
    "fractions": ([0.5, 2.0, 10.25], "covariates"),
    "with gaps": (pd.array([1, 2, 10, None]), "covariates"),
    "booleans": ([True, False], "subpopulation"),
    "long numbers": ([10**17 + i for i in range(5)], "psu"),
    "text like numbers": (["1.1", "1.10", "1.2", "1.20", "2"], "psu"),
    "leading zeros": (["01", "1", "02", "2"], "psu"),
    "text with signs": (["a b", "a/b", "a=b", "ä"], "covariates"),
    "text like powers": (["1E2", "2E1", "007"], "covariates"),
    "categories": (pd.Categorical(["low", "mid", "high"]), "covariates"),
}


@pytest.mark.parametrize("case", IN_FOLDERS)
def test_a_column_in_folder_names_is_the_one_that_was_written(case, tmp_path):
    values, role = IN_FOLDERS[case]
    frame = SURVEY[ITEMS].assign(own=pd.Series(values).take(SURVEY["school"] % len(values)).array)
    frame.to_parquet(tmp_path, partition_cols=["own"], index=False)
    model = lt.LatentClassModel(2, binary=ITEMS, n_starts=4, random_state=0, **{role: "own"})
    expected = clone(model).fit(frame).parameters()
    found = model.fit(lt.read_table(tmp_path)).parameters()
    pd.testing.assert_frame_equal(found, expected, atol=1e-3)
    if case in ("with gaps", "leading zeros", "text like powers"):
        with pytest.raises(lt.InputError, match="misreads the folder 'own="):
            model.fit(tmp_path)
    else:
        pd.testing.assert_frame_equal(model.fit(tmp_path).parameters(), expected, atol=1e-3)


def test_categories_inside_files_keep_their_order_beside_those_in_folder_names(tmp_path):
    grade = pd.Categorical.from_codes(SURVEY["psu"], ["low", "mid", "high"], ordered=True)
    frame = SURVEY.assign(grade=grade, stratum=pd.Categorical(SURVEY["stratum"].astype(str)))
    frame.to_parquet(tmp_path, partition_cols=["stratum"], index=False)
    for data in (tmp_path, lt.read_table(tmp_path)):
        model = lt.LatentClassModel(1, binary=ITEMS, ordinal="grade", strata="stratum").fit(data)
        assert model.encoding_.indicators.variables["grade"].values == ("low", "mid", "high")


@pytest.mark.parametrize("layout", ["pattern", "hidden folder", "Int32", "Int64", "String"])
def test_folders_as_other_programs_leave_them(layout, tmp_path):
    frame, path = SURVEY[[*ITEMS, "stratum"]], tmp_path
    if hasattr(pl, layout):  # Polars keeps the column in the files too
        table = pl.from_pandas(frame).cast({"stratum": getattr(pl, layout)})
        table.write_parquet(path, partition_by="stratum")
        frame = table.to_pandas()
    else:
        frame.to_parquet(path, partition_cols=["stratum"], index=False)
    if layout == "hidden folder":
        frame.to_parquet(path / "_temporary", partition_cols=["a"], index=False)
        (path / ".trash" / "stratum=old").mkdir(parents=True)
    assert sorted(lt.read_table(path)) == sorted(frame)
    for data in (path / "*" / "*.parquet" if layout == "pattern" else path, lt.read_table(path)):
        fits_alike(lt.LatentClassModel(2, binary=ITEMS, covariates="stratum"), frame, data)


def test_files_are_taken_in_the_order_of_their_numbers_and_notes_are_passed_over(tmp_path):
    split(SURVEY[ITEMS], 12).to_parquet(tmp_path)
    (tmp_path / "about.txt").write_text("The answers of the first wave.")
    local, spread = fits_alike(lt.LatentClassModel(2, binary=ITEMS), SURVEY, tmp_path)
    assert spread.labels_.compute().index.equals(local.labels_.index)


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_file_is_never_passed_over(place, kept, tmp_path):
    split(SURVEY[ITEMS]).to_parquet(tmp_path)
    damaged = tmp_path / f"part.{place}.parquet"
    damaged.write_bytes(damaged.read_bytes()[:kept])
    with pytest.raises(ValueError, match="Parquet"):
        lt.LatentClassModel(2, binary=ITEMS).fit(tmp_path)


def test_dates_in_folder_names_are_waves(tmp_path):
    dates = pd.to_datetime(["2019-09-01", "2020-09-01", "2021-09-01", "2022-09-01"])
    frame = WAVES.assign(wave=dates.take(WAVES["wave"] - 1))
    frame.to_parquet(tmp_path, partition_cols=["wave"], index=False)
    model = lt.LatentTransitionModel(2, **PEOPLE)
    for data in (tmp_path, lt.read_table(tmp_path)):
        assert fits_alike(model, frame, data)[1].waves_ == dates.tolist()


def test_numbered_categories_are_categories_however_parquet_is_read(tmp_path):
    frame = SURVEY.assign(psu=pd.Categorical(SURVEY["psu"]))
    frame.to_parquet(path := tmp_path / "survey.parquet")
    for data in (path, lt.read_table(path)):
        fits_alike(lt.LatentClassModel(2, binary=ITEMS, covariates="psu"), frame, data)


def test_a_person_is_one_whether_held_as_text_or_as_a_float():
    stacked = pd.concat([WAVES[::2].astype({"id": str}), WAVES[1::2].astype({"id": float})])
    with dask.config.set({"dataframe.convert-string": False}):
        data = split(stacked.reset_index(drop=True))
        fits_alike(lt.LatentTransitionModel(2, **PEOPLE), WAVES, data)


@pytest.mark.parametrize("missing", [None, [-9]])
def test_a_covariate_that_changes_for_one_person_is_not_taken_as_constant(missing):
    married = (WAVES["id"] % 2).mask((WAVES["id"] == 333) & (WAVES["wave"] == 3), 0)
    gaps = (WAVES["id"] % 7 == 0) & (WAVES["wave"] == 2)
    frame = WAVES.assign(married=married.mask(gaps, -9 if missing else np.nan))
    model = lt.LatentTransitionModel(2, **PEOPLE, transition_covariates="married", missing=missing)
    assert fits_alike(model, frame, split(frame))[1].n_units_ == 400 - gaps.sum()


def graded(*levels, ordered=True):
    """Partitions that each declare, and hold, only these grades."""
    return [
        SURVEY[i :: len(levels)].pipe(
            lambda rows, own=own: rows.assign(
                grade=pd.Categorical.from_codes(np.arange(len(rows)) % len(own), own, ordered)
            )
        )
        for i, own in enumerate(levels)
    ]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("group", [None, "school"])
def test_partitions_with_some_categories_each_settle_their_order(ordered, group, tmp_path):
    parts = graded(["mid", "high"], ["low", "mid"], ["high", "top"], ordered=ordered)
    model = lt.LatentClassModel(1, binary=ITEMS, ordinal="grade", group=group)
    model.fit(folder_of(tmp_path / "data", parts))
    assert model.encoding_.indicators.variables["grade"].values == ("low", "mid", "high", "top")


@pytest.mark.parametrize("files", [1, 3])
def test_numbered_categories_in_parquet_keep_their_order(files, tmp_path):
    frame = WAVES.sample(frac=1, random_state=1)
    frame = frame.assign(
        wave=pd.Categorical(frame["wave"], ordered=True),
        grade=pd.Categorical(frame["a"] + frame["b"] + 2 * frame["truth"], ordered=True),
    )
    path = folder_of(tmp_path / "data", [frame[i::files] for i in range(files)])
    model = lt.LatentTransitionModel(2, **PEOPLE | {"binary": list("cd")}, ordinal="grade")
    spread = fits_alike(model, frame, path)[1]
    assert spread.waves_ == [1, 2, 3, 4]
    assert spread.encoding_.indicators.variables["grade"].values == (0, 1, 2, 3, 4)


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], ["w1", "w2", "w3", "w4"]])
def test_categories_made_in_each_partition_are_ordered_as_in_memory(labels):
    frame = WAVES.assign(wave=np.take(labels, WAVES["wave"] - 1))
    frame = frame.sort_values("wave", ascending=False, ignore_index=True)
    local, data = (own.astype({"wave": "category"}) for own in (frame, split(frame, 4)))
    assert fits_alike(lt.LatentTransitionModel(2, **PEOPLE), local, data)[1].waves_ == labels


def test_a_declared_order_of_numbers_is_kept():
    frame = SURVEY.assign(grade=pd.Categorical(SURVEY["psu"], [2, 0, 1]))
    model = lt.LatentClassModel(1, binary=ITEMS, ordinal="grade").fit(split(frame))
    assert model.encoding_.indicators.variables["grade"].values == (2, 0, 1)


@pytest.mark.parametrize(
    "options", [{"direct_effects": {"a": "psu"}}, {"covariates": 'Q("the stratum")'}]
)
def test_columns_are_found_wherever_they_are_named(options):
    frame = SURVEY.rename(columns={"stratum": "the stratum"})
    fits_alike(lt.LatentClassModel(2, binary=ITEMS, **options), frame, split(frame))


@pytest.mark.parametrize("weight", [2.0, np.nan])
def test_a_partition_in_which_nobody_answered(weight):
    frame = WAVES.assign(w=1.0 + WAVES["id"] % 3).astype(dict.fromkeys("abcd", float))
    frame.loc[frame.index[400:800], [*"abcd", "w"]] = [np.nan] * 4 + [weight]
    model = lt.LatentTransitionModel(2, **PEOPLE, weights="w")
    local, spread = fits_alike(model, frame, split(frame, 4))
    assert spread.row_counts_ == local.row_counts_


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (graded(["low", "mid"], ["low", "high"], ordered=False), "order is unknown"),
        ([*graded(["low", "mid"]), SURVEY.assign(grade=None)], "Store 'grade' as categories"),
        (graded(["low", "mid"], ["low", "high"]), "'grade' .* do not settle their order"),
        (graded(["low", "mid"], ["mid", "low"]), "'grade' .* do not settle their order"),
        ([*graded(["low", "mid"]), SURVEY], "lacks a column .*'grade'"),
        (
            [*graded(["low", "mid"]), graded(["low", "mid"])[0].astype({"school": str})],
            "'school' has different types",
        ),
    ],
)
def test_files_that_cannot_be_reconciled_are_refused(parts, cause, tmp_path):
    model = lt.LatentClassModel(1, binary=ITEMS, ordinal="grade", group="school")
    with pytest.raises(lt.InputError, match=cause):
        model.fit(folder_of(tmp_path / "data", parts))


def test_classes_can_be_reordered():
    fits = fits_alike(lt.LatentClassModel(2, **MIXED, **TWO_STEP), SURVEY, split(SURVEY))
    local, spread = (fit.reorder_classes([2, 1]) for fit in fits)
    pd.testing.assert_frame_equal(spread.parameters(), local.parameters(), rtol=5e-3, atol=1e-4)
    assert (spread.n_units_, spread.entropy_) == pytest.approx(
        (local.n_units_, local.entropy_), 1e-4
    )


@pytest.mark.parametrize("option", [{"tests": "lmr"}, {"truth": "truth"}])
def test_comparisons_that_need_the_rows_are_refused_before_any_fit(option):
    model = lt.LatentClassModel(binary=ITEMS)
    with pytest.raises(lt.InputError, match=f"`{next(iter(option))}` needs the data in memory"):
        lt.enumerate_classes(model, split(SURVEY), [1, 2], **option)


def test_saving_a_large_fit_says_that_it_has_no_errors(monkeypatch, tmp_path):
    monkeypatch.setattr(uncertain, "MOST_UNASKED_WORK", 0)
    model = lt.LatentClassModel(2, binary=ITEMS, n_starts=2).fit(split(SURVEY))
    with pytest.warns(lt.FitWarning, match="no standard errors.*errors='robust'"):
        model.save(tmp_path / "model")


def test_groups_without_weight_have_no_size():
    frame = SURVEY.assign(school=np.minimum(SURVEY.index // 10, 100), w=SURVEY.index < 1000)
    model = lt.LatentClassModel(1, binary=ITEMS, group="school", weights="w").fit(split(frame))
    assert model.group_sizes_ == {"count": 100, "smallest": 5, "median": 10, "largest": 10}


def test_a_weighted_model_with_inferred_indicators_reads_them_from_partitions():
    frame = SURVEY[[*ITEMS, "w"]]
    model = lt.LatentClassModel(2, weights="w", n_starts=2).fit(frame)
    pd.testing.assert_series_equal(model.predict(split(frame)).compute(), model.predict(frame))


@pytest.mark.parametrize("together", [0, 6])
def test_a_covariance_that_no_row_of_any_partition_informs_is_found(together):
    frame = pd.concat([SIZES[["p", "q"]], SIZES[["p", "q"]] + 0.1], ignore_index=True)
    frame.loc[: N - 1, "p"], frame.loc[N + together :, "q"] = np.nan, np.nan
    model = lt.LatentClassModel(1, continuous=["p", "q"], covariance="VVV").fit(split(frame))
    assert any("no row has both" in own.message for own in model.problems_) == (not together)


def test_nmf_ranks_scores_and_gaps():
    model = lt.NMFMixture(**PARTS, fix_basis=True, n_starts=2, tol=1e-13, random_state=0)
    local, spread = (
        lt.enumerate_classes(model, data, [2], rank=[1, 2]) for data in (SIZES, split(SIZES))
    )
    np.testing.assert_allclose(spread.table["bic"], local.table["bic"], atol=1e-4)
    for name in ("adjusted_scores_", "fitted_values_"):
        ours, theirs = getattr(spread.best, name).compute(), getattr(local.best, name)
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-3)
    with pytest.raises(lt.InputError, match="'z' is missing in 1 rows"):
        model.fit(split(SIZES.assign(z=SIZES["z"].drop(1234))))


def test_the_pilot_is_never_taken_for_the_data():
    model = lt.LatentClassModel(2, binary=ITEMS, n_starts=2).fit(split(SURVEY))
    with pytest.raises(ValueError, match="needs the data in memory"):
        model.parameters(errors="bootstrap")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (MIXED | {"errors": "bootstrap"}, "errors='bootstrap'"),
        (MIXED | {"covariates": "center(age)"}, "learn from the data"),
        (MIXED | {"weights": SURVEY["w"]}, "not a column's name"),
        ({"continuous": ["x", "y", "age"], "noise": True}, "needs complete rows"),
        (MIXED | {"lonely_psu": "center"}, "needs `strata`"),
        (MIXED | {"strata": "a", "psu": "psu"}, "'a' is missing"),
        ({}, "name the indicators"),
    ],
)
def test_what_needs_all_rows_at_once_is_refused(options, cause):
    with pytest.raises(lt.InputError, match=cause):
        lt.LatentClassModel(2, **options).fit(split(SURVEY))


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("option", ["weights", "frequency_weights", "subpopulation"])
def test_data_of_which_no_row_counts_are_refused(option, partitioned):
    frame = SURVEY.assign(nobody=0)
    model = lt.LatentClassModel(2, binary=ITEMS, **{option: "nobody"})
    with pytest.raises(lt.InputError, match=r"'nobody' is (zero|false) in every row"):
        model.fit(split(frame) if partitioned else frame)
