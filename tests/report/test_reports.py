import re

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia.report import registry
from latentia.report.blocks import Table, Text
from latentia.report.references import WORKS
from tests.respondents import MARKUP, mixed_survey
from tests.surveys import ITEMS, panel, with_externals

DATA = mixed_survey()
KEYWORDS = {
    "categorical": ["smokes", "mood"],
    "continuous": ["bmi", "sleep"],
    "n_starts": 6,
    "random_state": 0,
}


def fit(n_classes=2, data=DATA, **more):
    return lt.LatentClassModel(n_classes, **KEYWORDS | more).fit(data)


def tables(report):
    return {block.name: block.frame for block in report.blocks() if isinstance(block, Table)}


def rerun(report, data=DATA):
    scope = {"lt": lt, "data": data}
    exec(report.code, scope)
    return scope["model"]


def test_findings_state_the_simulated_classes():
    findings = registry.build(fit()).findings
    assert "400 cases into 2 classes" in findings[0]
    mean = re.search(r"Class 2 .*high “bmi” \(mean ([\d.]+)", findings[2])
    assert float(mean[1]) == pytest.approx(31, abs=0.6)  # three standard errors
    assert "smokes: yes" in findings[2] and "smokes: no" in findings[1]


@pytest.mark.parametrize(
    "more",
    [
        {"weights": "wt", "strata": "region", "psu": "school", "count": ["visits"]},
        {"covariates": "age + C(sex)", "group": "school", "estimation": "two-step"},
    ],
)
def test_the_code_reruns_the_fit_and_every_citation_is_listed(more):
    model = fit(**more).rename_classes(["a", MARKUP])
    report = registry.build(model)
    again = rerun(report)
    assert (again.log_likelihood_, again.class_names_) == (model.log_likelihood_, ["a", MARKUP])
    assert len(re.findall(r" (?:19|20)\d\d[);]", report.methods)) == len(set(report.references)) > 4
    assert set(report.references) <= set(WORKS.values())


def test_an_enumeration_reports_the_choice_of_its_criterion():
    comparison = lt.enumerate_classes(
        lt.LatentClassModel(**KEYWORDS), DATA, range(1, 4), tests="lmr"
    )
    report = registry.build(comparison, criterion="awe")
    table = tables(report)["comparison"]
    assert report.findings[0].startswith("Of 3 models, AWE prefers 2 classes")
    assert {"aic", "bic", "sabic", "caic", "awe", "lmr_p_value", "bic_weight"} <= set(table)
    assert table["bayes_factor"].tolist() == ["<0.001", ">1,000", ""]
    assert rerun(report).log_likelihood_ == comparison.model(2).log_likelihood_
    assert "Lo, Y." in " ".join(report.references)


def test_an_enumeration_without_a_sound_model_says_so(tmp_path):
    model = lt.LatentClassModel(categorical=["smokes", "sex"], n_starts=2, random_state=0)
    lt.enumerate_classes(model, DATA, [2, 3]).report(tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "None of the 2 models is sound" in text and "not identified" in text


def test_dependent_items_are_named_among_the_warnings():
    data = DATA.assign(sleep=DATA["sleep"] + 0.4 * (DATA["bmi"] - DATA["bmi"].mean()).fillna(0))
    model = fit(1, data)
    assert any("'bmi' and 'sleep'" in text for text in registry.build(model).warnings)
    assert "checklist" not in tables(registry.build(model, checks=False))


def test_a_loaded_model_reports_the_same_estimates(tmp_path):
    model = fit(covariates="age")
    model.save(tmp_path / "m")
    loaded = lt.load(tmp_path / "m")
    before, after = registry.build(model), registry.build(loaded)
    assert (before.findings, before.methods) == (after.findings, after.methods)
    pd.testing.assert_frame_equal(tables(before)["odds_ratios"], tables(after)["odds_ratios"])
    loaded.report(tmp_path / "r.html")
    assert "holds no rows" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_analyses_join_the_report():
    model = fit()
    steps = lt.three_step(model, outcomes="income", covariates="age")
    report = registry.build(model, analyses=[steps, lt.lmr_test(model), lt.sensitivity(model, 2)])
    means = re.search(
        r"“income” differs.* ([\d.]+) in Class 1 and ([\d.]+)", " ".join(report.findings)
    )
    np.testing.assert_allclose([float(mean) for mean in means.groups()], [30, 22], atol=1.3)
    assert {"three_step_pairwise", "three_step_odds_ratios", "lmr_test", "sensitivity"} <= set(
        tables(report)
    )
    assert "BCH" in report.methods and report.methods.endswith("random seed 0.")
    with pytest.raises(ValueError, match="other classes"):
        registry.build(fit(3), analyses=steps)
    with pytest.raises(ValueError, match="not a str"):
        registry.build(model, analyses=["three_step"])


def test_export_writes_full_precision_tables_and_figures(tmp_path):
    model = fit()
    model.export(tmp_path, figures="profiles")
    written = pd.read_csv(tmp_path / "tables/parameters.csv")
    np.testing.assert_allclose(written["estimate"], model.parameters()["estimate"], rtol=1e-14)
    assert sorted(path.name for path in (tmp_path / "figures").iterdir()) == [
        "profiles.png",
        "profiles.svg",
    ]
    assert (tmp_path / "tables.xlsx").exists() and (tmp_path / "tables/classes.tex").exists()


def test_summaries_escape_markup_in_notebooks():
    shown = fit().rename_classes(["a", MARKUP]).summary()._repr_html_()
    assert "&lt;script&gt;" in shown and "<script>" not in shown


def test_a_report_does_not_replace_a_data_file(tmp_path):
    (tmp_path / "survey.csv").write_text("a,b")
    with pytest.raises(ValueError, match="no HTML file"):
        fit().report(tmp_path / "survey.csv")
    assert (tmp_path / "survey.csv").read_text() == "a,b"


@pytest.mark.parametrize(
    ("n_classes", "more", "order"),
    [(3, {}, [2, 3, 1]), (2, {"categorical": None, "continuous": ["age"], "noise": True}, [2, 1])],
)
def test_the_code_gives_reordered_classes_their_own_names(n_classes, more, order):
    model = fit(n_classes, **more).reorder_classes(order).rename_classes({1: "first"})
    again = rerun(registry.build(model, checks=False))
    pd.testing.assert_frame_equal(again.table("classes"), model.table("classes"))


@pytest.mark.parametrize("effects", ["destination", "origin_destination"])
def test_the_odds_of_moves_are_against_the_class_that_the_text_names(effects):
    options = {"transition_covariates": "x", "transition_effects": effects, "random_state": 0}
    model = lt.LatentTransitionModel(
        2, binary=ITEMS[:4], subject="id", time="wave", n_starts=4, **options
    ).fit(with_externals(panel()))
    report, by_origin = registry.build(model, checks=False), effects != "destination"
    text = " ".join(block.text for block in report.blocks() if isinstance(block, Text))
    assert ("compared instead with staying in the class that it leaves" in text) == by_origin
    # x draws people to class 2, so it lowers the odds of leaving that class against staying.
    ratios = tables(report)["odds_ratios"]
    assert (ratios["odds_ratio"] > 1).tolist() == [True] + [False] * by_origin
    assert ratios["class"].tolist() == [2] + [1] * by_origin
