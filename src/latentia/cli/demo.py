"""`latentia demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import latentia
from latentia.cli.likelihood import Search
from latentia.cli.options import ARGUMENTS, option
from latentia.cli.run import Run


def command(
    out: Annotated[Path, option("The folder for the results.", "DIR")] = Path("latentia-demo"),
) -> None:
    """Analyse a real survey that ships with latentia, and write its report."""
    survey = latentia.dataset_info("youth")
    roles, figures = dict(survey.roles), "profiles,densities,criteria"
    search = Search(classes="1-5", starts=20, weights=roles.pop("weights"))
    typed = ["fit", str(survey.path)]
    chosen = {"classes": search.classes, "starts": search.starts, "figures": figures, "out": out}
    for name, value in (survey.roles | chosen).items():
        typed += [f"--{name}", ",".join(value) if isinstance(value, list) else str(value)]
    ARGUMENTS.set(typed)
    run = Run(file=survey.path, out=out, title=survey.title, figures=[figures])
    run.credit = f"{survey.credit} {survey.terms}"
    run.say(f"{survey.title}\n{survey.credit}\n\nRunning: latentia {shlex.join(typed)}\n")
    search.read(run)
    search.analyse(run, latentia.LatentClassModel, roles)
