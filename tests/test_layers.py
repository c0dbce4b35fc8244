"""Imports point down the layers of docs/architecture.md."""

import ast
import re
from pathlib import Path

import latentia

LAYERS = [
    "errors", "arrays", "numerics", "data", "charts", "contracts", "structure", "measurement",
    "engine", "pitman_yor", "quantiles", "inference", "estimators", "analysis", "plots", "report",
    "cli",
]  # fmt: skip
PACKAGE = Path(latentia.__file__).parent


def imported(path):
    """Each name that a file imports from the package, as the parts after "latentia"."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                top, *parts = home + alias.name.split(".")
                if top == "latentia" and parts:
                    yield parts


def test_imports_point_down():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not layer.startswith("__"):
            above = LAYERS[LAYERS.index(layer) + 1 :]
            upward += [(path.name, parts) for parts in imported(path) if parts[0] in above]
    assert not upward


def test_every_module_is_in_a_layer():
    assert {path.stem for path in PACKAGE.glob("[a-z]*") if path.suffix != ".typed"} == set(LAYERS)


def test_the_command_line_reaches_models_by_their_public_names():
    allowed = {"cli", "data", "report", "errors", *latentia.__all__}
    found = [parts for path in PACKAGE.glob("cli/*.py") for parts in imported(path)]
    assert found
    assert not [parts for parts in found if parts[0] not in allowed]


def test_no_private_name_is_imported():
    found = [parts for path in PACKAGE.rglob("*.py") for parts in imported(path)]
    assert not [parts for parts in found if re.match("_[^_]", parts[-1])]
