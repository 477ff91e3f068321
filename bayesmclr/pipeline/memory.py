"""What a study remembers: its genotype files, and every option that a finished command was given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesmclr import io
from bayesmclr.assoc.registry import METHODS
from bayesmclr.errors import InputError
from bayesmclr.pipeline.applicability import is_unmatched
from bayesmclr.pipeline.copies import absolute, is_copy, storable
from bayesmclr.pipeline.defaults import default_of
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.pipeline.options import BY_NAME, DEFAULT, names
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.fingerprints import contents

_OF_THE_MACHINE = ("threads", "scheduler")
_OF_THE_DATA = ("controls", "pheno", "pheno_name", "build", "min_overlap", "sources")
# Options that name a table's columns are forgotten with the table.
_COLUMNS = {"pheno": ("pheno_name",), "covar": ("covar_name", "categorical")}


@dataclass(frozen=True)
class Request:
    """What one command works with.

    Attributes
    ----------
    options
        Those remembered, with those that the command gave in their place.
    given
        The names of the options that the command gave.
    """

    genotypes: list[str]
    options: dict[str, Any]
    given: set[str]

    @classmethod
    def of(
        cls,
        folder: StudyFolder,
        goal: str,
        genotypes: Sequence[PathLike],
        given: Mapping[str, Any],
        fresh: bool = False,
    ) -> "Request":
        """Lay a command's arguments over what the `folder` remembers."""
        memory = recall(folder)
        types_alone = given.get("hla") is not None and given.get("pheno_name") and "pheno" not in given
        if types_alone and memory["genotypes"] and not genotypes:
            folder.say(
                "The HLA types bring their own phenotype, so they are analysed alone, from the defaults. "
                "To add them to the study's genotypes instead, give GENO."
            )
            memory = {"genotypes": [], "options": {}}
        earlier = dict(memory["options"])
        if fresh:
            data = () if genotypes else (*_OF_THE_DATA, *([] if memory["genotypes"] else ["hla"]))
            earlier = {name: value for name, value in earlier.items() if name in data}
        taken_back = {name for name, value in given.items() if _takes_back(name, value)}
        new = {name: storable(name, given[name], folder.path) for name in given if name not in taken_back}
        if goal in ("posterior", "finemap") and "screen" in folder.stages:
            _refuse_conflicts(folder, goal, earlier, dict.fromkeys(taken_back, DEFAULT) | new)
        for name in taken_back:
            for forgotten in (name, *_COLUMNS.get(name, ())):
                earlier.pop(forgotten, None)
        _refuse_unused_table(earlier, new)
        if displaced := _displaced(earlier, new):
            folder.say(
                f"No longer remembered, as it does not fit this command: {spelled(earlier, displaced)}"
            )
            del earlier[displaced]

        paths = [*map(absolute, genotypes)] or memory["genotypes"]
        if "controls" in earlier:  # A file that is now given as GENO is not read twice.
            earlier["controls"] = [path for path in earlier["controls"] if path not in paths]
        earlier = {name: value for name, value in earlier.items() if name not in new and value != []}
        if not (paths or "hla" in earlier | new):
            raise InputError(
                f"No genotype file was given, and {folder.path} holds no finished command to take one from. "
                "Name one, or give typed alleles with --hla."
            )
        if earlier:
            folder.say(f"Remembered from earlier commands: {spelled(earlier, *earlier)}")
        return cls(paths, earlier | new, {*new})

    def require_inputs(self) -> None:
        """Say so if a remembered input has gone, since the user has not just typed its path."""
        remembered = {"GENO": self.genotypes}
        if "controls" not in self.given:
            remembered["--controls"] = self.options.get("controls", [])
        for flag, paths in remembered.items():
            for path in paths:
                try:
                    io.source_files(path)
                except InputError as error:
                    raise InputError(
                        f"{error} The study remembers it as {flag}: if it has moved, give {flag} again."
                    ) from None
        if "pheno" not in self.given:
            self.require_file("pheno")

    def require_file(self, name: str) -> None:
        """Refuse an option that must name a file, and names none."""
        option, value = BY_NAME[name], self.options.get(name)
        if option.value != "FILE" or value is None:
            return
        for path in value if option.repeats else [value]:
            if Path(path).is_file():
                continue
            if name in self.given:
                raise InputError(f"{path}: no such file. Check the path given as {option.flag}.")
            raise InputError(
                f"{path}: no such file. The study remembers it as {option.flag}. Give that option again, or "
                f"take it back with `{option.flag} none`."
            )

    def remember(self, folder: StudyFolder, unfinished: Sequence[str] = ()) -> None:
        """Store this request as what later commands start from.

        The options of `unfinished` stages may yet be refused, so they keep their earlier values.
        """
        untried = {name for name in self.given if BY_NAME[name].home in unfinished}
        if not self.genotypes:
            untried.discard("hla")  # The types are the cohort.
        options = {n: value for n, value in self.options.items() if n not in (*_OF_THE_MACHINE, *untried)}
        options |= {name: value for name, value in recall(folder)["options"].items() if name in untried}
        folder.save(remembered={"genotypes": self.genotypes, "options": options})


def spelled(options: Mapping[str, Any], *chosen: str) -> str:
    """Some options as they are typed."""

    def shown(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(shown, value)]
        return "(given from Python)" if is_copy(value) else value

    return " ".join(BY_NAME[name].spelled(shown(options[name])) for name in chosen)


def _takes_back(name: str, value: Any) -> bool:
    """Whether a value asks for the default."""
    option = BY_NAME[name]
    if option.repeats and isinstance(value, list | tuple):
        return all(_takes_back(name, item) for item in value)
    if option.is_switch and value is not None:
        return bool(value) == default_of(option)
    if isinstance(value, str):
        return value == DEFAULT and option.value not in ("COLUMN", "TEXT")
    return value is None and not option.takes_none


def _refuse_conflicts(
    folder: StudyFolder, goal: str, earlier: Mapping[str, Any], new: Mapping[str, Any]
) -> None:
    """The posterior and fine-mapping rest on the stored screen, so they cannot contradict its options."""
    for name in sorted(earlier.keys() & new.keys()):
        option, old, now = BY_NAME[name], earlier[name], new[name]
        of_the_screen = name == "strata" or ("screen" in option.stages.split() and option.home != "general")
        if not of_the_screen or old == now:
            continue
        if now == DEFAULT and old == default_of(option):
            continue
        if isinstance(now, list) and {*names(",".join(old))} == {*names(",".join(now))}:
            continue  # The same names, in another order.
        stage = folder.stages.get("match" if name == "strata" else "screen", {})
        recorded_as = "source" if name == "strata" else name
        if option.files and not stage.get("options", {}).get(recorded_as):
            continue  # An earlier command was given the file, and the stored screen did not use it.
        read = stage.get("contents", {}).get(recorded_as)
        if option.files and now != DEFAULT and contents(now) in (contents(old), read):
            continue  # The same file, somewhere else.
        wanted = spelled(new, name)
        raise InputError(
            f"The stored screen was made with {spelled(earlier, name)}, and {goal} rests on that screen, so "
            f"it cannot use {wanted}. First run `bayesmclr screen --out {folder.path} {wanted}`, or start "
            "from the defaults with --fresh."
        )


def _refuse_unused_table(earlier: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """Covariates that were named before there was a table, such as sex, would leave out all its columns."""
    is_first_table = "covar" in new and "covar" not in earlier
    if is_first_table and "covar_name" in earlier and not new.keys() & {"covar_name", "categorical", "exact"}:
        raise InputError(
            f"No column of --covar would be used: the study remembers {spelled(earlier, 'covar_name')}. Give "
            "--covar-name again with every covariate, or `--covar-name none` for all the table's columns."
        )


def _displaced(earlier: Mapping[str, Any], new: Mapping[str, Any]) -> str | None:
    """The remembered method or model, if it cannot go with the model or method that is now given."""
    options = {**earlier, **new}
    if not {"method", "model"} <= options.keys() or options["method"] not in METHODS:
        return None
    if ("method" in new) == ("model" in new):
        return None
    if METHODS[options["method"]].keeps_relatives == is_unmatched(options["model"]):
        return None
    return "model" if "method" in new else "method"


def recall(folder: StudyFolder) -> dict[str, Any]:
    """The remembered ``genotypes`` and ``options``."""
    if folder.manifest["format_version"] == 1:
        folder.upgrade(remembered=_from_version_1(folder.manifest), report="report" in folder.stages)
    return folder.manifest.get("remembered") or {"genotypes": [], "options": {}}


def _from_version_1(manifest: Mapping[str, Any]) -> dict[str, Any] | None:
    """Version 1 kept each stage's settings, defaults included. Those that are no default were given."""
    stages, last_command = manifest["stages"], manifest.get("options", {})
    if "qc" not in stages:
        return None
    read = stages["qc"]["read"]
    options = {name: last_command[name] for name in ("genes", "title") if name in last_command}
    # Where stages disagree, the later one in this list decides.
    for stage in ("kinship", "compare", "finemap", "posterior", "qc", "eigenmap", "match", "screen"):
        if stage not in stages:
            continue
        record, defaults = stages[stage], STAGES[stage].verb.__kwdefaults__ or {}
        for name, value in record["options"].items():
            if name == "source":
                name = "strata" if stage == "match" else "eigenmap"
            if name not in BY_NAME or value == []:
                continue
            option = BY_NAME[name]
            if option.home == "screen" and stage != "screen" and "screen" in stages:
                continue
            if value != defaults.get(name, default_of(option)):
                options[name] = _as_then_read(value, record["inputs"]) if option.files else value
    method = METHODS[options.get("method", "mclr")]
    if "strata" in options or method.keeps_relatives or "kinship" in stages:
        for implied, value in {"relatives": "keep", "pool_size": None}.items():
            if implied not in last_command and options.get(implied) == value:
                options.pop(implied, None)
    if not (stages["qc"]["filtered"] or read["hla"]):
        options["qc"] = False
    options |= {name: value for name, value in read.items() if name in BY_NAME and value not in (None, [])}
    for name, value in options.items():
        if BY_NAME[name].repeats and not isinstance(value, list):
            options[name] = [value]
    return {"genotypes": [*map(absolute, read["genotypes"])], "options": options}


def _as_then_read(typed: Any, files: Mapping[str, str]) -> Any:
    """The absolute form of a path as it was typed, from the files that its stage read."""
    if isinstance(typed, list):
        return [_as_then_read(item, files) for item in typed]
    if Path(typed).is_absolute():
        return typed
    name = Path(typed).name
    for file in map(Path, files):
        for place in (file, file.parent):
            if name in (place.name, place.name.removesuffix(".grm.bin")):
                return str(place.with_name(name))
    return typed
