import html
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia as lt
from latentia.cli.main import application, main
from latentia.report import blocks
from tests.browser import visit
from tests.respondents import mixed_survey

DATA = mixed_survey()
QUICK = "--starts 6 --figures none --out out"
FIT = f"fit s.csv --categorical smokes --continuous bmi,sleep {QUICK}"
KEYWORDS = {
    "categorical": ["smokes"],
    "continuous": ["bmi", "sleep"],
    "n_starts": 6,
    "random_state": 0,
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds s.csv; return its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("s.csv", index=False)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    return run


def results():
    return json.loads(Path("out/results.json").read_text())


def rerun():
    """What the report's own Python leaves behind."""
    code = re.findall(r"<pre>(.*?)</pre>", Path("out/report.html").read_text("utf-8"), re.S)[-1]
    scope = {}
    exec(html.unescape(code), scope)
    return scope


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from latentia.cli.main import main\n"
        "try: main(['--help'])\n"
        "except SystemExit: print({'numpy', 'pandas', 'matplotlib', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n") and "demo" in done.stdout


def test_every_option_is_in_the_manual():
    from typer.main import get_command

    manual = "".join(p.read_text("utf-8") for p in Path(__file__).parents[2].glob("docs/cli.md"))
    commands = get_command(application()).commands
    for name in ("fit", "predict", "demo"):
        options = {own for param in commands[name].params for own in param.opts if own[0] == "-"}
        assert {own for own in options if not re.search(f"{own}[` ]", manual)} == set()


def test_fit_equals_the_library_and_keeps_every_row(run):
    data = DATA.copy()
    data.loc[3, ["smokes", "bmi", "sleep"]] = np.nan
    data.to_csv("s.csv", index=False)
    code, _, messages = run(f"{FIT} --classes 1-3 --weights wt --strata region --psu school")
    model = lt.LatentClassModel(2, **KEYWORDS, weights="wt", strata="region", psu="school").fit(
        data
    )
    assert code == 0 and messages.count("1 of 400 rows are left out") == 1
    found = results()
    assert (found["n_classes"], found["n_obs"], found["n_parameters"]) == (2, 399, 11)
    assert (found["log_likelihood"], found["bic"]) == pytest.approx(
        (model.log_likelihood_, model.bic_)
    )
    assert found["candidates"][0]["entropy"] is None
    rows = pd.read_csv("out/memberships.csv")
    assert rows["id"].tolist() == data["id"].tolist() and rows["left_out"][3] == "no answers"
    np.testing.assert_allclose(
        rows[["p_class_1", "p_class_2"]], model.predict_proba(data), atol=1e-6
    )
    saved = lt.load("out/model.latentia").parameters()
    np.testing.assert_allclose(saved["std_error"], model.parameters()["std_error"], rtol=1e-4)


def test_codes_spare_identifiers_and_groups_and_follow_the_model(run):
    data = DATA.drop(columns="id").assign(person=range(400))
    data.assign(
        bmi=data["bmi"].fillna(99), smokes=data["smokes"].mask(data.index < 5, "DK")
    ).to_csv("s.csv", index=False)
    assert run(f"{FIT} --classes 2 --group school --missing 99,39,DK")[0] == 0
    clean = data.assign(smokes=data["smokes"].mask(data.index < 5))
    model = lt.LatentClassModel(2, **KEYWORDS, group="school").fit(clean)
    assert results()["log_likelihood"] == pytest.approx(model.log_likelihood_)
    assert rerun()["model"].log_likelihood_ == results()["log_likelihood"]
    rows = pd.read_csv("out/memberships.csv")
    assert rows[["person", "school"]].equals(data[["person", "school"]])
    assert run("predict out s.csv --out new.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("new.csv"), rows)


def test_text_answers_take_their_order_from_levels(run):
    line = f"{FIT} --classes 2 --ordinal mood"
    assert "with --levels" in run(line)[2]
    assert "'good', which --levels does not list" in run(f"{line} --levels low,fair")[2]
    assert run(f"{line} --levels Low,Fair,Good --class-names a,b")[0] == 0
    coded = DATA.assign(mood=DATA["mood"].map({"low": 1, "fair": 2, "good": 3}))
    model = lt.LatentClassModel(2, **KEYWORDS, ordinal=["mood"]).fit(coded)
    assert results()["log_likelihood"] == pytest.approx(model.log_likelihood_)
    assert rerun()["model"].log_likelihood_ == results()["log_likelihood"]
    assert run("predict out s.csv --out new")[0] == 0
    assert set(pd.read_csv("new/memberships.csv")["class"]) == {"a", "b"}


def test_outcomes_and_predictors_are_not_taken_for_indicators(run):
    line = (
        f"fit s.csv {QUICK} --classes 2 --outcomes income --predictors age,sex --id"
        " id,school,region"
    )
    code, shown, _ = run(f"{line} --missing income=0 --export csv")
    assert code == 0 and "Continuous (inferred)" in shown
    assert set(results()["kinds"]) == {"smokes", "mood", "bmi", "sleep", "visits"}
    scope = rerun()
    assert scope["model"].log_likelihood_ == results()["log_likelihood"]
    expected = lt.three_step(scope["model"], outcomes="income").table("outcomes")
    np.testing.assert_allclose(
        pd.read_csv("out/tables/three_step_outcomes.csv")["estimate"], expected["estimate"]
    )


def test_a_one_class_winner_keeps_its_report_and_says_why_outcomes_are_absent(run):
    code, _, messages = run(f"fit s.csv {QUICK} --continuous age --classes 1-2 --outcomes income")
    assert (code, results()["n_classes"]) == (0, 1) and "no three-step analysis" in messages


def test_predict_scores_quantile_curves(run):
    curves = lt.QuantileCurves("age", "income", quantiles=[0.25, 0.5], smooth=1).fit(DATA)
    curves.save("curves.latentia")
    assert run("predict curves.latentia s.csv --out q.csv")[0] == 0
    written = pd.read_csv("q.csv")
    assert written["id"].tolist() == DATA["id"].tolist()
    np.testing.assert_allclose(written.iloc[:, -2:], curves.predict(DATA))


@pytest.mark.parametrize(
    ("more", "keywords"),
    [
        ("--dependent bmi,sleep", {"dependent": [("bmi", "sleep")]}),
        ("--direct-effects bmi~age,sex", {"direct_effects": {"bmi": "age + sex"}}),
        ("--prior --category-prior 1", {"prior": True, "category_prior": 1}),
    ],
)
def test_variants_reach_the_estimator(run, more, keywords):
    assert run(f"{FIT} --classes 2 {more}")[0] == 0
    expected = lt.LatentClassModel(2, **KEYWORDS, **keywords).fit(DATA).log_likelihood_
    assert results()["log_likelihood"] == pytest.approx(expected, abs=1e-4)


def test_imputations_are_pooled(run):
    long = pd.concat([DATA.assign(m=m, bmi=DATA["bmi"].fillna(24 + m)) for m in (1, 2)])
    long.sort_values("id").to_csv("s.csv", index=False)
    assert run(f"{FIT} --classes 2 --imputation m --outcomes income --export csv")[0] == 0
    pooled = lt.pool_imputations(lt.LatentClassModel(2, **KEYWORDS), long, imputation="m")
    expected = pooled.parameters().query("part != 'threshold'")["std_error"]
    np.testing.assert_allclose(
        pd.read_csv("out/tables/pooled.csv")["std_error"], expected, rtol=1e-4
    )
    rows = pd.read_csv("out/memberships.csv")
    assert len(rows) == 800 and rows["class"].notna().all() and rows["id"].is_monotonic_increasing
    assert "income" in set(pd.read_csv("out/tables/pooled_three_step.csv")["variable"])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--classes 3-1", "such as 3 or 1-6"),
        ("--classes 500", "from 1 to 100"),
        ("--weights wgt", "Did you mean 'wt'"),
        ("--class-names a,b", "needs --classes 2"),
        ("--export pdf", "'pdf' is not available"),
        ("--covariance XYZ", "--covariance XYZ is not available"),
        ("--out s.csv", "is a file"),
        ("--tests bootstrap --weights wt", "not valid with 'weights'"),
        ("--test-draws 9", "needs --tests bootstrap"),
        ("--correction ML", "need --outcomes"),
        ("--outcomes incom", "Did you mean 'income'"),
        ("--imputation region", "a single number"),
        ("--classes 2 --group-classes 2", "needs --group"),
        ("--missing height=9", "'height' is not in the data"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_written(run, more, message):
    code, _, messages = run(f"{FIT} {more}")
    assert code == 1 and message in messages and messages.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["s.csv"]


def test_earlier_results_survive_ctrl_c_and_outdated_ones_go(run, monkeypatch):
    run(f"{FIT} --classes 2 --export tex")
    Path("out/tables/mine.tex").write_text("mine")
    before = snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(lt.LatentClassModel, "save", lambda *_: signal.raise_signal(signal.SIGINT))
        code, _, messages = run(f"{FIT} --classes 1")
    assert code == 130 and "Traceback" not in messages and snapshot() == before
    assert run(f"{FIT} --classes 1 --quiet")[:2] == (0, "")
    assert [path.name for path in Path("out/tables").iterdir()] == ["mine.tex"]


def test_inputs_are_never_overwritten(run):
    run(f"{FIT} --classes 2")
    before = snapshot()
    for line in (
        "fit out/memberships.csv --out out",
        "predict out s.csv --out s.csv",
        "predict out s.csv --out out",
    ):
        assert run(line)[0] == 1
    assert snapshot() == before


def test_predict_names_unseen_answers_and_foreign_files(run):
    run(f"{FIT} --classes 2")
    DATA.head(3).assign(smokes=["yes", "maybe", "no"]).iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "'maybe'" in (message := run("predict out new.csv")[2]) and "--unseen missing" in message
    assert "Scored 3 of 3" in run("predict out new.csv --unseen missing")[1]
    assert "not a model saved by latentia" in run("predict s.csv new.csv")[2]


def test_the_demo_writes_a_report_that_a_browser_opens(run):
    code, shown, _ = run("demo")
    assert code == 0 and "BIC prefers 4 classes" in shown
    assert len(pd.read_csv("latentia-demo/memberships.csv")) == 3010
    assert "Bureau of Labor Statistics" in visit(Path("latentia-demo/report.html").resolve())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--figures profile", "'profile', which no report has"),
        ("--outcomes income --correction BHC", "--correction BHC is not available"),
        ("--outcomes income --assignment soft", "--assignment soft is not available"),
        ("--outcomes income --adjust tukey", "--adjust tukey is not available"),
        ("--outcomes income --at-wave 2", "only to the classes of a transition model"),
        ("--group-predictors income", "two or more group classes"),
        ("--outcomes bmi", "'bmi' is an indicator"),
        ("--criterion aic", "--criterion chooses among models"),
        ("--outcomes income --covariates region", "without --covariates"),
    ],
)
def test_options_for_after_the_fit_are_refused_before_it(run, monkeypatch, more, message):
    monkeypatch.setattr(lt.LatentClassModel, "fit", lambda *_: pytest.fail("It was fitted."))
    code, _, messages = run(f"{FIT.replace('--figures none', '')} --classes 2 {more}")
    assert code == 1 and message in messages


def test_a_figure_that_the_result_lacks_does_not_cost_the_fit(run):
    code, _, messages = run(f"{FIT.replace('none', 'Profiles,flows')} --classes 2 --export svg")
    assert code == 0 and "no figure 'flows'" in messages
    assert [path.name for path in Path("out/figures").iterdir()] == ["profiles.svg"]


def test_the_figures_known_ahead_are_those_of_the_reports():
    source = "".join(p.read_text("utf-8") for p in Path(blocks.__file__).parent.glob("*.py"))
    assert set(re.findall(r'Picture(?:\.of\(\s*\w+,|\()\s*"(\w+)"', source)) == set(blocks.FIGURES)


def test_class_names_leave_the_noise_class_its_own(run):
    code, _, _ = run(f"fit s.csv --continuous age {QUICK} --classes 2 --noise --class-names a,b")
    assert code == 0 and results()["class_names"] == ["a", "b", "noise"]
