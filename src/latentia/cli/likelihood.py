"""What the commands of all likelihood families share: options, the search and the results.

def command(run: Run, indicators: Indicators, search: Search, subject: ...) -> None:
    frame = search.read(run, keep=[subject])
    keywords, grid = indicators.keywords(frame), indicators.grid
    search.analyse(run, latentia.Something, keywords | {"subject": subject}, grid, [subject])
"""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import latentia
from latentia.cli import options
from latentia.cli.analyses import Analyses, Findings
from latentia.cli.options import Columns, counts, given, names, option
from latentia.cli.run import Run
from latentia.cli.survey import Survey
from latentia.errors import FitWarning, InputError, one_of

if TYPE_CHECKING:
    import pandas as pd

_KINDS = ("categorical", "binary", "ordinal", "continuous", "count")


@dataclass(kw_only=True)
class Indicators:
    """The options of a measurement made of indicator columns."""

    categorical: options.Categorical = None
    binary: options.Binary = None
    ordinal: options.Ordinal = None
    continuous: options.Continuous = None
    count: options.Count = None
    levels: options.Levels = None
    covariance: Annotated[
        Columns,
        option(
            "Covariance structures of the continuous indicators to compare: mclust codes such as"
            " EEI,VVI,VVV, or all. By default VVI.",
            "CODES",
        ),
    ] = None
    count_family: Annotated[str | None, option("poisson or negative_binomial.", "NAME")] = None
    dispersion: Annotated[str | None, option("varying or equal across classes.", "HOW")] = None
    center: Annotated[str | None, option("Centre continuous indicators: grand, person.", "HOW")] = (
        None
    )
    scale: Annotated[str | None, option("Scale continuous indicators: grand, person.", "HOW")] = (
        None
    )

    def keywords(self, frame: "pd.DataFrame") -> dict[str, Any]:
        """The estimator's keywords. Answers in `frame` are put in the order of `--levels`."""
        from latentia.cli.reading import order_answers

        kinds = {kind: names(getattr(self, kind)) for kind in _KINDS}
        order_answers(frame, self.levels or [], kinds["ordinal"] or [])
        plain = ("count_family", "dispersion", "center", "scale")
        return given(**kinds, **{name: getattr(self, name) for name in plain})

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The keywords that may take several values."""
        typed = names(self.covariance)
        if typed is None:
            return {}
        codes = [code.upper() if len(code) == 3 else code for code in typed]
        return {"covariance": list(latentia.COVARIANCE_CODES) if codes == ["ALL"] else codes}


@dataclass(kw_only=True)
class Membership:
    """The options of what class membership depends on."""

    covariates: options.Covariates = None
    group: Annotated[
        str | None,
        option("The column of groups, such as schools, for a two-level model.", "COLUMN"),
    ] = None
    group_classes: Annotated[
        str | None, option("The number of group classes, or a range; by default 2.", "N|A-B")
    ] = None
    group_covariates: Annotated[str | None, option("Predictors of the group class.", "FORMULA")] = (
        None
    )
    covariate_effects: Annotated[
        str | None, option("shared by the group classes, or by_group_class.", "HOW")
    ] = None

    def keywords(self, frame: "pd.DataFrame") -> dict[str, Any]:
        """The estimator's keywords."""
        return given(
            covariates=options.formula(self.covariates, frame.columns),
            group=self.group,
            group_covariates=options.formula(self.group_covariates, frame.columns),
            covariate_effects=self.covariate_effects,
        )

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The keywords that may take several values."""
        typed = self.group_classes
        return {} if typed is None else {"n_group_classes": counts("--group-classes", typed)}


@dataclass(kw_only=True)
class Search(Analyses, Survey):
    """The options of fitting and choosing a likelihood model."""

    classes: Annotated[
        str, option("The number of classes, such as 3, or a range to compare.", "N|A-B")
    ] = "1-6"
    criterion: Annotated[
        str | None,
        option("What chooses among models: bic (the default), sabic, aic, caic, icl...", "NAME"),
    ] = None
    class_names: options.ClassNames = None
    baseline: Annotated[
        int | None, option("The class that membership odds are compared with; by default 1.", "N")
    ] = None
    starts: options.Starts = None
    max_iter: Annotated[int | None, option("The most passes for one start.", "N")] = None
    tol: Annotated[float | None, option("The convergence tolerance.", "X")] = None
    scheduler: options.Scheduler = None

    def read(self, run: Run, keep: Iterable[str | None] = ()) -> "pd.DataFrame":
        """`run.read`, which spares the weights and the design too."""
        return run.read([*keep, *self.design_columns(), self.imputation])

    def analyse(
        self,
        run: Run,
        estimator: Any,
        keywords: Mapping[str, Any],
        grid: Mapping[str, list[Any]] | None = None,
        ids: Iterable[str | None] = (),
        **report_options: Any,
    ) -> Any:
        """Fit one model, or compare all that `--classes` and the lists in `grid` make, and write
        the results. The columns `ids` go to memberships.csv. Returns the chosen model."""
        criterion = one_of("--criterion", (self.criterion or "bic").lower(), latentia.CRITERIA)
        axes: dict[str, Any] = {"n_classes": counts("--classes", self.classes), **(grid or {})}
        labels = names(self.class_names)
        if labels and axes["n_classes"] != [len(labels)]:
            raise InputError(
                f"--class-names gives {len(labels)} names, so it needs --classes {len(labels)}."
            )
        single = {name: values[0] for name, values in axes.items() if len(values) == 1}
        several = {k: v for k, v in axes.items() if k == "n_classes" or k not in single}
        comparing = len(single) < len(axes)
        kept = [name for name in (*ids, self.imputation) if name]
        if self.criterion is not None and not comparing:
            raise InputError("--criterion chooses among models; give --classes a range.")
        if self.imputation is not None and comparing:
            raise InputError("--imputation pools one model; give --classes a single number.")
        model = estimator(**keywords, **single, **self._keywords(run))
        frame = self._modelled(run, model, kept)
        largest = {name: max(own) for name, own in axes.items() if name == "n_group_classes"}
        self.check_plan(replace(model, **largest), run.frame)
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # the report has them
            if self.imputation is not None:
                found = self.pool(model, frame, run.frame)
                fits = found.results[0].models
                result = fits[0]
            elif comparing:
                tests = given(tests=self.test_names, n_bootstrap=self.test_draws)
                result = latentia.enumerate_classes(model, frame, **several, **tests)
                fits, report_options["criterion"] = [result.best_by(criterion)], criterion
            else:
                fits = [result := model.fit(frame)]
        for fit in fits if labels else []:
            fit.rename_classes(dict(enumerate(labels or [], 1)))  # a noise class keeps its name
        if self.imputation is None:
            found = self.follow_up(fits[0], run.frame, comparing)
        self._write(run, result, fits, found, kept, report_options)
        return fits[0]

    def _modelled(self, run: Run, model: Any, ids: list[str]) -> "pd.DataFrame":
        """The data, without the columns that other options name if indicators are to be
        inferred."""
        others = {*self.external_columns(run.frame), *(names(run.id) or [])}
        others -= {*ids, getattr(model, "subject", "")}
        if any(getattr(model, kind, True) is not None for kind in _KINDS):
            return run.frame
        from latentia.data.formulas import formula_columns

        keywords = model.get_params(deep=False)
        formulas = [own for name, own in keywords.items() if name.endswith("covariates") and own]
        formulas += (keywords.get("direct_effects") or {}).values()
        others -= {name for own in formulas for name in formula_columns(own)}
        frame = run.frame.drop(columns=list(others - {*self.design_columns()}))
        if isinstance(model.missing, dict):
            model.missing = {name: own for name, own in model.missing.items() if name in frame}
        return frame

    def _write(
        self,
        run: Run,
        result: Any,
        fits: list[Any],
        found: Findings,
        ids: list[str],
        options: dict[str, Any],
    ) -> None:
        """`fits` holds the chosen model, or with imputations the fit to each."""
        import pandas as pd

        from latentia.report.wording import constructor

        model = fits[0]
        compared = {} if result is model else {"candidates": result.table}
        calls = "".join(f"\nprint({call})" for call in found.calls)
        run.notes += found.notes
        run.say(_overview(result, model))
        run.write(
            result,
            _results(model) | compared,
            model=model,
            ids=ids,
            rows=pd.concat([run.as_in_file(fit.memberships()) for fit in fits]),
            tables=compared,
            code=lambda fit: (f"model = {constructor(model)}" if self.imputation else fit) + calls,
            analyses=found.results,
            checks=not self.no_checks,
            **options,
        )

    def _keywords(self, run: Run) -> dict[str, Any]:
        return (
            run.keywords
            | self.design_keywords(run.frame.columns)
            | given(
                missing=run.codes,
                baseline=self.baseline,
                n_starts=self.starts,
                max_iter=self.max_iter,
                tol=self.tol,
            )
        )


def _overview(result: Any, chosen: Any) -> Any:
    """The chosen model's facts, and the comparison if there was one."""
    tables = {} if result is chosen else result.summary().tables
    return replace(chosen.summary(), warnings=[], tables=tables)


def _results(model: Any) -> dict[str, Any]:
    fit: dict[str, Any] = model.table("fit").to_dict("records")[0]
    kinds = {"kinds": model.kinds_} if hasattr(model, "kinds_") else {}
    return fit | {"class_names": model.class_names_, "class_shares": model.class_shares_} | kinds
