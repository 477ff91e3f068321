"""Which stages a goal needs, and what each is given."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from difflib import get_close_matches
from functools import cache, wraps
from numbers import Integral
from typing import Any

import pandas as pd

from bayesmclr.assoc.registry import METHODS
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.pipeline.inputs import Inputs
from bayesmclr.pipeline.options import BY_NAME
from bayesmclr.pipeline.outputs import write_report, write_samples
from bayesmclr.pipeline.pool import needs_whole_pool
from bayesmclr.pipeline.reuse import StageRunner
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.pipeline.study import Study
from bayesmclr.runtime.cluster import on_cluster
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import thread_count
from bayesmclr.strata import Strata


def run(
    *genotypes: PathLike,
    out: PathLike,
    until: str = "report",
    say: Callable[[str], object] = lambda message: None,
    **options: Any,
) -> Study:
    """Take genotype files through every stage, and store the results in the folder `out`.

    A stage that `out` already holds is reused if its inputs and options are unchanged. Results that rested
    on a stage that has changed are removed.

    Parameters
    ----------
    genotypes
        Files or PLINK prefixes. Several are merged.
    until
        The last stage, such as ``qc``, ``match`` or ``screen``.
    say
        Called with an account of each stage: pass ``print``.
    **options
        Any option of the command line, spelled as a keyword: ``pheno="status.csv"``, ``caliper=None``,
        ``qc=False``, ``seed=1``.

    Examples
    --------
    >>> import tempfile, bayesmclr as bm
    >>> from bayesmclr.io import write_bed
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_bed(bm.simulate(trios=50, cases=0, controls=0, variants=99).cohort, f"{folder}/trios")
    ...     len(run(f"{folder}/trios", out=f"{folder}/study", until="screen", qc=False).scan.table)
    99
    """
    require_choice("until", until, [*STAGES, "report"])
    for name in options.keys() - BY_NAME.keys():
        close = get_close_matches(name, BY_NAME, 1)
        raise InputError(f"There is no option {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    if not isinstance(seed := options.get("seed", 0), Integral) or int(seed) < 0:
        raise InputError(f"seed must be 0 or more, and whole, not {seed!r}.")
    # An input left at None is an input not given.
    options = {name: value for name, value in options.items() if value is not None or not BY_NAME[name].files}
    _refuse_overruled(options)
    thread_count(options.get("threads"))
    folder = StudyFolder(out, say)
    with on_cluster(options.pop("scheduler", None)), folder.locked():
        runner = _Runner(folder, Inputs.given(genotypes, options, folder.path), options, until)
        try:
            getattr(runner, until)()
        finally:
            if "qc" in runner.done:
                runner.inputs.remove_old_copies(folder.path)
                write_samples(runner.study)
    used = runner.done | {"general", "read", until}
    if idle := [BY_NAME[name].flag for name in options if not used & {*BY_NAME[name].stages.split()}]:
        say(f"Not used, since no stage of this run takes it: {', '.join(idle)}")
    return runner.study


def _refuse_overruled(options: Mapping[str, Any]) -> None:
    """An option that replaces a stage leaves that stage's other options nothing to act on."""
    replaced = {
        "qc": not options.get("qc", True),
        "eigenmap": "eigenmap" in options,
        "strata": "strata" in options,
    }
    for name in filter(replaced.get, replaced):
        for other in options:
            if other != name and BY_NAME[other].stages == BY_NAME[name].stages:
                raise InputError(
                    f"{BY_NAME[other].flag} has no effect with {BY_NAME[name].flag}. Leave one of them out."
                )


class _Runner(StageRunner):
    """One method a stage. Each makes sure of the stages before it, and returns its own name."""

    def __init__(self, folder: StudyFolder, inputs: Inputs, options: Mapping[str, Any], goal: str) -> None:
        self.unmatched_model = "model" in options and _is_unmatched(options["model"])
        super().__init__(folder, {"method": "lmm", **options} if self.unmatched_model else options)
        self.inputs, self.goal = inputs, goal
        require_choice("method", self.options.get("method", "mclr"), METHODS)
        self.method = METHODS[self.options.get("method", "mclr")]
        folder.claim(["samples.tsv", *(["report.html"] if goal == "report" else STAGES[goal].files)])

    def qc(self) -> str:
        if "qc" in self.done:
            return "qc"
        options = self.options_of("qc")
        read = cache(lambda: self.inputs.read(self.folder.path, self.options.get("threads")))
        filtered = options.pop("qc", True) and not self.inputs.hla
        if "strata" in self.options or self.method.keeps_relatives or self.goal == "kinship":
            options = {"relatives": "keep", "pool_size": None} | options

        def compute(pool_size: Any = None, **options: Any) -> Cohort:
            cohort = read()
            self._require_comparison(cohort)
            self._require_truncation(cohort)
            if pool_size is not None:
                from bayesmclr.matching import choose_controls

                cohort = choose_controls(cohort, pool_size=pool_size, threads=options.get("threads"))
            return STAGES["qc"].verb(cohort, **options) if filtered else cohort

        facts = {"read": asdict(self.inputs), "inputs": self.inputs.fingerprints(), "filtered": filtered}
        if not filtered:
            return self.stage("qc", compute, {}, {}, facts)
        if "pool_size" not in options:
            options["pool_size"] = None if needs_whole_pool(self.options, read) else "auto"
        return self.stage("qc", wraps(STAGES["qc"].verb)(compute), {}, options, facts)

    def _require_comparison(self, cohort: Cohort) -> None:
        """Fail at once, rather than after the stages that need no phenotype."""
        status, roles = cohort.samples["status"], cohort.roles["role"]
        if self.goal in ("qc", "eigenmap", "kinship") or (
            self.method.quantitative and cohort.samples["trait"].count()
        ):
            return
        if cohort.samples["trait"].count() and not status.count():
            able = ", ".join(name for name, method in METHODS.items() if method.quantitative)
            raise InputError(
                f"The phenotype is quantitative, so no one is affected. Choose a --method from: {able}."
            )
        if not (status == 1).any():
            raise InputError(
                f"No affected person: of {len(status):,} people, {(status == 0).sum():,} are unaffected and "
                f"{status.isna().sum():,} have no status. "
                "Code affected people as 2 in the .fam, or give --pheno."
            )
        family_only = self.options.get("reconstruct_parents") or (roles == "proband").any()
        if not (family_only or (status == 0).any()):
            raise InputError(
                f"Nobody to compare with: none of the {(status == 1).sum():,} affected people has both "
                "parents genotyped, and there are no controls. Add --controls, or check the pedigree."
            )

    def _require_truncation(self, cohort: Cohort) -> None:
        """Refuse before QC a whole kinship matrix that losing half of the people would not make fit."""
        if self.options.keys() & {"kinship_rank", "grm"}:
            return
        if self.goal == "kinship" or (
            "kinship_rank" in self.method.options and self.goal in ("screen", "posterior", "report")
        ):
            from bayesmclr.kinship.eigenbasis import MOST_PEOPLE, require_full_rank_size

            measured = cohort.samples[["status", "trait"]].count().max()
            if (people := len(cohort.samples) if self.goal == "kinship" else measured) > 2 * MOST_PEOPLE:
                require_full_rank_size(people)

    def eigenmap(self) -> str:
        before = {"cohort": self.qc()}
        if "eigenmap" not in self.options:
            return self.stage("eigenmap", None, before, self.options_of("eigenmap"))
        from bayesmclr.ancestry import Eigenmap

        return self.stage("eigenmap", Eigenmap.from_table, before, {"source": self.options["eigenmap"]})

    def match(self) -> str:
        before = {"cohort": self.qc()}
        on_a_map = "strata" not in self.options and self.options.get("distance") != "ibs"
        if "eigenmap" in self.options or (on_a_map and (self.study.cohort.roles["role"] == "control").any()):
            before["ancestry"] = self.eigenmap()
        if "strata" in self.options:
            return self.stage("match", _given_strata, before, {"source": self.options["strata"]})
        options = self.options_of("match")
        if not options.get("exact"):
            options.pop("covar", None)
        return self.stage("match", None, before, options)

    def kinship(self) -> str:
        return self.stage("kinship", None, {"cohort": self.qc()}, self.options_of("kinship"))

    def screen(self) -> str:
        before = {"cohort": self.qc()}
        if self.method.needs == "strata" or ("strata" in self.options and "strata" in self.method.options):
            before["strata"] = self.match()
        if (self.method.needs == "eigenmap" and "strata" not in before) or self.options.get("residual_axes"):
            before["ancestry"] = self.eigenmap()
        options = self.options_of("screen")
        if "model" in self.options and "grm" not in self.method.options:
            options.pop("grm", None)  # It is the model's.
        return self.stage("screen", None, before, options)

    def compare(self) -> str:
        before = {"cohort": self.qc()}
        for name in self.options.get("methods", ()):
            require_choice("method", name, METHODS)
        needs = {METHODS[name].needs for name in self.options.get("methods", METHODS)}
        if "eigenmap" in needs:
            before["ancestry"] = self.eigenmap()
        if "strata" in needs:
            before["strata"] = self.match()
        return self.stage("compare", None, before, self.options_of("compare"))

    def posterior(self) -> str:
        before, options = {"cohort": self.qc()}, self.options_of("posterior")
        if self.method.keeps_relatives and not self.unmatched_model:
            raise InputError(
                f"--method {self.options['method']} keeps relatives, which matched strata do not allow for. "
                "Add --model polygenic or --model polygenic-binary, or leave --method out."
            )
        if not self.unmatched_model and self.options.get("method") != "tdt":
            before["strata"] = self.match()
        if options.get("residual_axes") or options.get("heterogeneity_by") == "cluster":
            before["ancestry"] = self.eigenmap()
        if self.options.get("batch_check") is False:
            options.setdefault("borrowing", "pooled")
        return self.stage("posterior", None, before | {"scan": self.screen()}, options)

    def finemap(self) -> str:
        before, options = {"cohort": self.qc()}, self.options_of("finemap")
        if self.inputs.hla:  # The types are the cohort, and there are no SNPs to match on.
            del options["hla"]
        if not self.inputs.hla or self.options.keys() & {"strata", "eigenmap"}:
            before["strata"] = self.match()
        if "region" not in self.options and "hla" not in self.options:
            before["scan"] = self.screen()
        return self.stage("finemap", None, before, options)

    def report(self) -> None:
        if self.method.needs == "strata" and "strata" not in self.options:
            self.eigenmap()
        self.screen()
        # The posteriors are on matched strata, which are not valid with relatives left in.
        matched = not self.method.keeps_relatives and self.study.cohort.samples["status"].count()
        if matched or "model" in self.options:
            self.posterior()
        if self.options.keys() & {"region", "hla"}:
            self.finemap()
        write_report(
            self.study, {name: self.options[name] for name in self.options.keys() & {"genes", "title"}}
        )


def _is_unmatched(model: PathLike) -> bool:
    """Whether a model keeps relatives and uses no strata, so that its screen is the mixed model."""
    from bayesmclr.bayes.registry import UNMATCHED
    from bayesmclr.bayes.settings import Settings

    return Settings.load(model).model in UNMATCHED


def _given_strata(cohort: Cohort, source: PathLike | pd.DataFrame, ancestry: Any = None) -> Strata:
    from bayesmclr.matching import Matching

    return Matching.describe(Strata.from_table(source, cohort), ancestry)
