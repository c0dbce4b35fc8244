"""The options for tests, checks and further analyses of a likelihood model."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import latentia
from latentia.cli.options import Columns, flag, formula, given, names, number_or_text, option
from latentia.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Findings:
    """Further results, each with the Python that makes it."""

    results: list[Any] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def run(self, function: str, model: Any, *, data: Any = None, **keywords: Any) -> None:
        """Call a public function on the model, and keep its result."""
        rows = {} if data is None else {"data": data}
        self.results.append(getattr(latentia, function)(model, **rows, **keywords))
        self.calls.append(f"lt.{function}(model{', data' * len(rows)}{spelled(keywords)})")


def spelled(keywords: dict[str, Any]) -> str:
    """Keywords as the rest of a call."""
    return "".join(f", {name}={value!r}" for name, value in keywords.items())


@dataclass(kw_only=True)
class Analyses:
    """What to do with the fit besides reporting it."""

    tests: Annotated[
        Columns, option("Test each fit against one class fewer: lmr, bootstrap or both.", "NAMES")
    ] = None
    test_draws: Annotated[
        int | None, option("Draws of the bootstrap test; by default 199.", "N")
    ] = None
    sensitivity: Annotated[int | None, option("Refit under this many other seeds.", "N")] = None
    no_checks: Annotated[
        bool, flag("--no-checks", "Leave out the checklist and the bivariate residuals.")
    ] = False
    outcomes: Annotated[
        Columns, option("Three-step: distal outcomes of the classes.", "COLUMNS")
    ] = None
    categorical_outcomes: Annotated[
        Columns, option("Three-step: outcomes whose numbers are categories.", "COLUMNS")
    ] = None
    predictors: Annotated[
        str | None,
        option("Three-step: covariates of membership that leave the classes unchanged.", "FORMULA"),
    ] = None
    transition_predictors: Annotated[
        str | None, option("Three-step: covariates of a panel's moves.", "FORMULA")
    ] = None
    group_predictors: Annotated[
        str | None, option("Three-step: covariates of the group class.", "FORMULA")
    ] = None
    correction: Annotated[
        str | None,
        option(
            "Three-step: BCH, ML or uncorrected. By default ML for predictors, BCH for outcomes.",
            "NAME",
        ),
    ] = None
    assignment: Annotated[str | None, option("Three-step: modal or proportional.", "HOW")] = None
    latent: Annotated[str | None, option("Three-step: class or group_class.", "LEVEL")] = None
    at_wave: Annotated[
        str | None, option("Three-step: a panel's wave, or two for the move between.", "WAVES")
    ] = None
    adjust: Annotated[
        str | None,
        option("Three-step: adjust pairwise tests by bh, by, holm, bonferroni or none.", "NAME"),
    ] = None
    imputation: Annotated[
        str | None, option("The column that numbers stacked imputed data sets, to pool.", "COLUMN")
    ] = None

    @property
    def test_names(self) -> list[str]:
        """The tests asked for."""
        typed = [name.lower() for name in names(self.tests) or []]
        if self.test_draws is not None and not {"bootstrap", "both"} & set(typed):
            raise InputError("--test-draws needs --tests bootstrap.")
        return ["lmr", "bootstrap"] if typed == ["both"] else typed

    def three_step_keywords(self, frame: "pd.DataFrame") -> dict[str, Any]:
        """The keywords of `three_step`; none if no such analysis is wanted."""
        categorical = names(self.categorical_outcomes)
        outcomes = list(dict.fromkeys((names(self.outcomes) or []) + (categorical or [])))
        variables = given(
            outcomes=outcomes or None,
            covariates=formula(self.predictors, frame.columns),
            transition_covariates=formula(self.transition_predictors, frame.columns),
            group_covariates=formula(self.group_predictors, frame.columns),
        )
        waves = [number_or_text(wave) for wave in names(self.at_wave) or []]
        how = given(
            categorical=categorical,
            method=self.correction,
            assignment=self.assignment,
            latent=self.latent,
            occasion=waves[0] if len(waves) == 1 else waves or None,
            adjust=self.adjust and self.adjust.lower(),
        )
        if how and not variables:
            raise InputError("The three-step options need --outcomes or --predictors.")
        return variables | how | ({"adjust": None} if how.get("adjust") == "none" else {})

    def external_columns(self, frame: "pd.DataFrame") -> list[str]:
        """The columns of the three-step analysis, which must all be there."""
        from latentia.data.formulas import formula_columns
        from latentia.data.frames import column

        keywords = self.three_step_keywords(frame)
        formulas = [own for name, own in keywords.items() if name.endswith("covariates")]
        wanted = [*keywords.get("outcomes", []), *(c for f in formulas for c in formula_columns(f))]
        return [str(column(frame, name).name) for name in wanted]

    def check_plan(self, model: Any, frame: "pd.DataFrame") -> None:
        """Refuse, before `model` is fitted, the analyses that could not follow it."""
        asked = self.three_step_keywords(frame)
        formulas = ("covariates", "transition_covariates", "group_covariates") if asked else ()
        if inside := [name for name in formulas if getattr(model, name, None) is not None]:
            raise InputError(
                f"A three-step analysis needs classes fitted without `{inside[0]}`. Give them as"
                " predictors instead, as with --predictors."
            )
        self.external_columns(frame)
        latentia.check_plan(
            model, tests=self.test_names, n_bootstrap=self.test_draws, three_step=asked or None
        )

    def follow_up(self, model: Any, frame: "pd.DataFrame", compared: bool) -> Findings:
        """The analyses of the chosen model; the tests too, unless a comparison has them."""
        found = Findings()
        if not compared and "lmr" in self.test_names:
            found.run("lmr_test", model)
        if not compared and "bootstrap" in self.test_names:
            found.run("bootstrap_lrt", model, **given(n_bootstrap=self.test_draws))
        if self.sensitivity is not None:
            found.run("sensitivity", model, seeds=self.sensitivity)
        keywords = self.three_step_keywords(frame)
        if keywords and compared and len(model.class_names_) == 1:
            found.notes.append(
                "The chosen model has one class, so there is no three-step analysis."
            )
        elif keywords:
            found.run("three_step", model, data=frame, **keywords)
        return found

    def pool(self, model: Any, fitted: "pd.DataFrame", frame: "pd.DataFrame") -> Findings:
        """Pool the model over the imputations in `fitted`, and any three-step analysis of
        `frame`."""
        if self.tests or self.sensitivity is not None:
            raise InputError(
                "--tests and --sensitivity take one data set; drop them or --imputation."
            )
        pooled = latentia.pool_imputations(model, fitted, imputation=self.imputation)
        call = f"lt.pool_imputations(model, data, imputation={self.imputation!r}"
        found = Findings([pooled], [f"{call})"])
        if keywords := self.three_step_keywords(frame):

            def analysis(fit: Any) -> Any:
                return latentia.three_step(fit, frame.loc[fit.labels_.index], **keywords)

            found.results.append(
                latentia.pool_imputations(
                    model, fitted, imputation=self.imputation, analysis=analysis
                )
            )
            found.calls.append(
                f"{call}, analysis=lambda fit: lt.three_step(fit{spelled(keywords)}))"
            )
        return found
