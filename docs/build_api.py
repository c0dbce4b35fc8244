"""Write docs/api.md from the docstrings: `python docs/build_api.py`."""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import latentia

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

`python docs/build_api.py` writes this page from the docstrings. Estimators follow scikit-learn,
take pandas or Polars frames, and match columns by name. What several estimators share stands once,
under [shared keywords and methods](#shared-keywords-and-methods)."""
CONSTANTS = {
    "COVARIANCE_CODES": "The covariance structures of continuous indicators.",
    "CRITERIA": "The information criteria that can choose among an enumeration's fits.",
}


def prose(item):
    """A docstring without its parameter list and examples."""
    text = re.split(
        r"^(?:Parameters|Examples)\n-+$|^>>>", inspect.cleandoc(item.__doc__ or ""), flags=re.M
    )[0]
    return text.strip()


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def keywords(item):
    """The parameter list of a docstring, as a table with the defaults."""
    found = re.search(
        r"^Parameters\n-+\n(.*?)(?=^\w+\n-+$|^>>>|\Z)",
        inspect.cleandoc(item.__doc__ or ""),
        re.M | re.S,
    )
    entries = re.findall(r"^(\w.*)\n((?: +.*\n?)+)", found[1], re.M) if found else []
    defaults = {field.name: field.default for field in fields(item)} if is_dataclass(item) else {}
    rows = []
    for names, text in entries:
        shown = [
            f"`{name}={defaults[name]!r}`" if name in defaults else f"`{name}`"
            for name in names.split(", ")
        ]
        rows.append(f"| {', '.join(shown)} | {cell(text)} |")
    return "\n".join(["| Keyword | Meaning |", "|---|---|", *rows]) if rows else ""


def call(name, function):
    """A call with its defaults and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    plain = [own.replace(annotation=own.empty) for own in parameters if own.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def methods(kind):
    rows = []
    for name, member in vars(kind).items():
        if not name.startswith(("_", "set_")) and member.__doc__:
            if isinstance(member, property):
                rows.append(f"| `{name}` | {cell(prose(member))} |")
            elif inspect.isfunction(member):
                rows.append(f"| `{cell(call(name, member))}` | {cell(prose(member))} |")
    return "\n".join(["| Method or attribute | Meaning |", "|---|---|", *rows]) if rows else ""


def bases(kind):
    """The classes that give an estimator keywords or methods."""
    own = [base for base in kind.__mro__[1:] if base.__module__.startswith("latentia.")]
    return [base for base in own if keywords(base) or methods(base)]


def page():
    public = {name: getattr(latentia, name) for name in sorted(latentia.__all__, key=str.lower)}
    estimators = [item for item in public.values() if hasattr(item, "fit")]
    parts = [OPENING, "## Estimators"]
    for kind in estimators:
        links = ", ".join(f"[{base.__name__}](#{base.__name__.lower()})" for base in bases(kind))
        parts += [
            f"### {kind.__name__}",
            prose(kind),
            keywords(kind),
            methods(kind),
            f"Also: {links}.",
        ]
    parts.append("## Functions")
    for name, item in public.items():
        if inspect.isfunction(item):
            parts += [f"### {name}", f"`{call(name, item)}`", prose(item), keywords(item)]
    rows = [
        f"| `{name}` | {CONSTANTS[name]} | {', '.join(item)} |"
        for name, item in public.items()
        if not callable(item)
    ]
    parts += ["## Constants", "\n".join(["| Name | Meaning | Values |", "|---|---|---|", *rows])]
    parts.append("## Shared keywords and methods")
    for base in dict.fromkeys(base for kind in estimators for base in bases(kind)[::-1]):
        parts += [f"### {base.__name__}", keywords(base), methods(base)]
    errors = [
        item for item in public.values() if isinstance(item, type) and issubclass(item, Exception)
    ]
    rows = [
        f"| `{kind.__name__}` | `{kind.__base__.__name__}` | {cell(prose(kind))} |"
        for kind in errors
    ]
    parts += [
        "## Errors and warnings",
        "\n".join(["| Name | Is a | Meaning |", "|---|---|---|", *rows]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
