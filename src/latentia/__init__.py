"""Find and describe the hidden subgroups in survey and panel data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "COVARIANCE_CODES": "analysis.enumeration",
    "CRITERIA": "analysis.enumeration",
    "DataWarning": "errors",
    "FitError": "errors",
    "FitWarning": "errors",
    "GrowthMixture": "estimators.growth",
    "InputError": "errors",
    "LatentClassModel": "estimators.latent_class",
    "LatentTransitionModel": "estimators.transitions",
    "MixtureRegression": "estimators.regression",
    "NMFMixture": "estimators.nmf",
    "PitmanYorMixture": "estimators.pitman_yor",
    "QuantileCurves": "estimators.quantile_curves",
    "bivariate_residuals": "analysis.residuals",
    "bootstrap_lrt": "analysis.bootstrap_lrt",
    "check_identification": "analysis.identification",
    "check_plan": "analysis.plan",
    "checklist": "analysis.checklist",
    "chi_square_test": "analysis.nested",
    "compare_adjustments": "analysis.adjustments",
    "conditional_densities": "quantiles.densities",
    "dataset_info": "data.datasets",
    "describe": "analysis.descriptives",
    "enumerate_classes": "analysis.enumeration",
    "lmr_test": "analysis.lmr",
    "load": "estimators.storage",
    "load_dataset": "data.datasets",
    "on_cluster": "engine.tasks",
    "pattern_fit": "analysis.patterns",
    "pool_imputations": "analysis.pooling",
    "quantile_plot": "plots.quantile_plot",
    "read_table": "data.files",
    "recovery": "analysis.recovery",
    "save_figure": "plots.files",
    "sensitivity": "analysis.sensitivity",
    "three_step": "analysis.three_step",
    "wide_to_long": "data.wide",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from latentia.analysis.adjustments import compare_adjustments as compare_adjustments
    from latentia.analysis.bootstrap_lrt import bootstrap_lrt as bootstrap_lrt
    from latentia.analysis.checklist import checklist as checklist
    from latentia.analysis.descriptives import describe as describe
    from latentia.analysis.enumeration import COVARIANCE_CODES as COVARIANCE_CODES
    from latentia.analysis.enumeration import CRITERIA as CRITERIA
    from latentia.analysis.enumeration import enumerate_classes as enumerate_classes
    from latentia.analysis.identification import check_identification as check_identification
    from latentia.analysis.lmr import lmr_test as lmr_test
    from latentia.analysis.nested import chi_square_test as chi_square_test
    from latentia.analysis.patterns import pattern_fit as pattern_fit
    from latentia.analysis.plan import check_plan as check_plan
    from latentia.analysis.pooling import pool_imputations as pool_imputations
    from latentia.analysis.recovery import recovery as recovery
    from latentia.analysis.residuals import bivariate_residuals as bivariate_residuals
    from latentia.analysis.sensitivity import sensitivity as sensitivity
    from latentia.analysis.three_step import three_step as three_step
    from latentia.data.datasets import dataset_info as dataset_info
    from latentia.data.datasets import load_dataset as load_dataset
    from latentia.data.files import read_table as read_table
    from latentia.data.wide import wide_to_long as wide_to_long
    from latentia.engine.tasks import on_cluster as on_cluster
    from latentia.errors import DataWarning as DataWarning
    from latentia.errors import FitError as FitError
    from latentia.errors import FitWarning as FitWarning
    from latentia.errors import InputError as InputError
    from latentia.estimators.growth import GrowthMixture as GrowthMixture
    from latentia.estimators.latent_class import LatentClassModel as LatentClassModel
    from latentia.estimators.nmf import NMFMixture as NMFMixture
    from latentia.estimators.pitman_yor import PitmanYorMixture as PitmanYorMixture
    from latentia.estimators.quantile_curves import QuantileCurves as QuantileCurves
    from latentia.estimators.regression import MixtureRegression as MixtureRegression
    from latentia.estimators.storage import load as load
    from latentia.estimators.transitions import LatentTransitionModel as LatentTransitionModel
    from latentia.plots.files import save_figure as save_figure
    from latentia.plots.quantile_plot import quantile_plot as quantile_plot
    from latentia.quantiles.densities import conditional_densities as conditional_densities


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'latentia' has no attribute {name!r}")
    return getattr(import_module(f"latentia.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
