"""Each option's default, from the signature of its verb.

The signature is read from the source, since importing a verb would make ``--help`` slow.
"""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from bayesmclr.pipeline.options import Option

# The verbs that state the defaults of each stage's options.
_VERBS = {
    "general": ["assoc.screen"],
    "read": ["qc.merge"],
    "qc": ["qc.quality_control", "matching.choose_controls"],
    "eigenmap": ["ancestry.eigenmap"],
    "match": ["matching.match"],
    "kinship": ["kinship.kinship"],
    "screen": ["assoc.screen"],
    "posterior": ["bayes.posterior"],
    "finemap": ["finemapping.finemap"],
    "effect": ["planning.power"],
}


def default_of(option: Option) -> Any:
    """An option's default, or None unless the signature spells one out."""
    if option.is_switch:
        return option.value == "off"
    for verb in _VERBS.get(option.home, ()):
        module, function = _definition(*f"bayesmclr.{verb}".rsplit(".", 1))
        for argument, default in zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True):
            if argument.arg != option.name:
                continue
            value = _definition(module, default.id)[1] if isinstance(default, ast.Name) else default
            if isinstance(value, ast.Constant):
                return value.value
    return None


@cache
def _definition(module: str, name: str) -> tuple[str, Any]:
    """The module that defines a function or a constant, following imports, and that definition."""
    path = Path(__file__).parents[2].joinpath(*module.split("."))
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    for statement in ast.parse(source.read_bytes()).body:
        match statement:
            case ast.FunctionDef() if statement.name == name:
                return module, statement
            case ast.Assign(targets=[ast.Name() as target]) if target.id == name:
                return module, statement.value
            case ast.ImportFrom(module=str(origin), names=names) if name in [each.name for each in names]:
                return _definition(origin, name)
    raise LookupError(f"{module} does not define {name}.")
