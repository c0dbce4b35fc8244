"""What the command line prints: results, plain warnings, and errors without a traceback."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from latentia.errors import DataWarning, FitWarning

_FLAGS = {
    "n_classes": "classes",
    "n_group_classes": "group-classes",
    "n_starts": "starts",
    "n_chains": "chains",
    "n_warmup": "warmup",
    "n_draws": "draws",
    "n_jobs": "jobs",
    "n_slices": "slices",
    "random_state": "seed",
    "errors": "se",
    "occasion": "at-wave",
    "method": "correction",
    "n_bootstrap": "se-draws",
}
_KEYWORDS = (
    "x_range", "y_range", "slice_x", "x_bandwidth", "y_bandwidth", "n_basis", "loss_smoothness",
    *_FLAGS, "missing", "unseen", "categorical", "binary", "ordinal", "continuous", "count",
    "covariance", "covariates", "group_covariates", "covariate_effects", "count_family",
    "dispersion", "estimation", "max_iter", "center", "scale", "group", "strata", "psu",
    "frequency_weights", "replicate_weights", "weights", "sheet", "decimal", "encoding",
    "sampling_probability", "weight_power", "variance_scale", "threshold_spacing", "max_time",
    "discount", "strength", "discount_zero_probability", "discount_prior", "strength_prior",
    "variance_prior", "location_variance_prior",
    "dependent", "direct_effects", "class_specific_effects", "category_prior", "noise", "prior",
    "lonely_psu", "replicate_method", "subpopulation", "fpc",
    "transition_covariates", "assignment", "latent", "adjust", "outcomes", "thin",
)  # fmt: skip
_KEYWORD = re.compile(
    rf"'[^'\s][^']*'(?!\w)|`(?P<quoted>{'|'.join(_KEYWORDS)})`"
    rf"|\b(?P<name>{'|'.join(_KEYWORDS)})\b(?P<value>=(?:\[[^\]]*\]|'[^']*'|\d+)?)?"
)


def in_flags(message: str) -> str:
    """A message with Python's keywords spelled as options. Quoted names stay as they are.

    >>> in_flags("'n_starts' holds -9; declare it with missing=[-9, -8], or raise n_starts.")
    "'n_starts' holds -9; declare it with --missing -9,-8, or raise --starts."
    >>> in_flags("Try method='ML' or method='joint'.")
    'Try --correction ML or --method joint.'
    """

    def spelled(match: re.Match[str]) -> str:
        name = match["quoted"] or match["name"]
        if not name or not (match["quoted"] or match["value"] or "_" in name):
            return match[0]
        value = re.sub(r"[=\[\]']", "", match["value"] or "").replace(", ", ",")
        of_nmf = name == "method" and value in ("joint", "two-stage")
        flag = name if of_nmf else _FLAGS.get(name, name)
        return f"--{flag.replace('_', '-')} {value}".rstrip()

    return _KEYWORD.sub(spelled, message)


def say(text: object, *, error: bool = False) -> None:
    """Print, without the control characters that a file's labels might hold."""
    typer.echo(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", str(text)), err=error)


@contextmanager
def plainly() -> Iterator[None]:
    """Show each warning once as a line of text, and end on an error with a message and a code."""
    seen = set()

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say(f"Warning: {in_flags(str(message))}", error=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.simplefilter("always", FitWarning)
        warnings.showwarning = show
        try:
            yield
        except KeyboardInterrupt:
            say("Interrupted; earlier results are as they were.", error=True)
            raise typer.Exit(130) from None
        except MemoryError:
            say("Error: out of memory. Use fewer rows, columns or classes.", error=True)
            raise typer.Exit(1) from None
        except BrokenPipeError:
            raise
        except (ValueError, OSError) as error:
            say(f"Error: {in_flags(str(error))}", error=True)
            raise typer.Exit(1) from None
