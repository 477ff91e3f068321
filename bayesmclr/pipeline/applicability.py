"""Which options have nothing to act on, given the others.

Such an option is refused if the command gave it. If it is only remembered, it waits until it applies again.
"""

from collections.abc import Collection, Mapping
from typing import Any

from bayesmclr.assoc.registry import METHODS
from bayesmclr.errors import InputError
from bayesmclr.pipeline.options import BY_NAME
from bayesmclr.runtime.files import PathLike

_COVARIATES = ("covar", "covar_name", "categorical")


def model_name(model: PathLike) -> str:
    """The model that a name or a file of settings stands for."""
    from bayesmclr.bayes.settings import Settings

    return Settings.load(model).model


def is_unmatched(model: PathLike) -> bool:
    """Whether a model keeps relatives and uses no strata, so that its screen is the mixed model."""
    from bayesmclr.bayes.registry import MODELS

    return not MODELS[model_name(model)].matched


def replacing(name: str, options: Mapping[str, Any]) -> str | None:
    """The option, if any, that replaces the stage of the option `name`."""
    for other in ("qc", "eigenmap", "strata"):
        if other != name and other in options and BY_NAME[other].stages == BY_NAME[name].stages:
            return other
    return None


def refuse_overruled(options: Mapping[str, Any], given: Collection[str]) -> None:
    """An option that replaces a stage leaves that stage's other options nothing to act on."""
    for name in sorted(given):
        if other := replacing(name, options):
            option = BY_NAME[other]
            problem = f"{BY_NAME[name].flag} has no effect with {option.flag}"
            if other in given:
                raise InputError(f"{problem}. Leave one of them out.")
            undo = option.spelled(True if option.is_switch else None)
            raise InputError(f"{problem}, which the study remembers. Add {undo}.")


def applies(name: str, stage: str, options: Mapping[str, Any]) -> bool:
    """Whether `stage` can use the option `name`, beside the other `options`."""
    if replacing(name, options):
        return False
    if name == "controls_per_case":
        return options.get("design") == "pair"
    if name in ("min_controls", "max_controls"):
        return options.get("design") != "pair"
    if name == "effect_groups":
        from bayesmclr.bayes.registry import MODELS

        return "model" not in options or name in MODELS[model_name(options["model"])].options
    if stage == "posterior" and name == "grm":
        return is_polygenic(options)

    wanted = "covar" if name in _COVARIATES else name
    if stage == "compare" and "methods" in options and wanted in ("covar", "grm"):
        takers = [wanted in METHODS[method].options for method in options["methods"]]
        return all(takers) if wanted == "covar" else any(takers)
    of_the_screen = "screen" in BY_NAME[name].stages.split() and name not in ("method", "seed", "threads")
    if of_the_screen and stage in ("screen", "posterior", "finemap"):
        return wanted in METHODS[options.get("method", "mclr")].options
    return True


def is_polygenic(options: Mapping[str, Any]) -> bool:
    """Whether the model estimates kinship from the genome."""
    if "model" not in options:
        return False
    from bayesmclr.bayes.registry import MODELS

    return MODELS[model_name(options["model"])].polygenic
