"""Which stages a goal needs, and what each is given."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmclr.assoc.registry import METHODS
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.io.subsets import is_genome_wide, subset
from bayesmclr.likelihood.settings import CHOICES
from bayesmclr.pipeline import narrowing
from bayesmclr.pipeline.applicability import is_polygenic, is_unmatched
from bayesmclr.pipeline.copies import usable
from bayesmclr.pipeline.defaults import default_of
from bayesmclr.pipeline.folder import StudyFolder
from bayesmclr.pipeline.inputs import Inputs
from bayesmclr.pipeline.memory import Request
from bayesmclr.pipeline.options import BY_NAME, SUBSETS
from bayesmclr.pipeline.pool import needs_whole_pool
from bayesmclr.pipeline.preflight import require_comparison, require_truncation
from bayesmclr.pipeline.reuse import StageRunner
from bayesmclr.pipeline.stages import STAGES
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.fingerprints import named_files
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.assoc import Scan

MOST_LOCI = 10
"""How many loci a whole run fine-maps. The command ``finemap`` takes them all."""

_ASKED_BY_A_SCREEN = {"method", *CHOICES} - {"batch_check"}


class Steps(StageRunner):
    """One method a stage. Each makes sure of the stages before it, and returns its own name.

    ``qc`` gives the genome-wide cohort, and ``variants`` the part of it that is tested.
    """

    def __init__(self, folder: StudyFolder, request: Request, goal: str) -> None:
        super().__init__(folder, request)
        self.unmatched_model = "model" in self.options and is_unmatched(self.options["model"])
        if self.unmatched_model:
            self.options.setdefault("method", "lmm")
        require_choice("method", self.options.get("method", "mclr"), METHODS)
        self.method = METHODS[self.options.get("method", "mclr")]
        self.inputs, self.goal = Inputs.of(request.genotypes, self.options), goal
        self.read = cache(lambda: self.inputs.read(folder.path, self.options.get("threads")))
        folder.claim(["samples.tsv", *(["report.html"] if goal == "report" else STAGES[goal].files)])
        if goal in ("posterior", "finemap") or (goal == "report" and "model" in self.options):
            self._require_no_relatives(goal)

        self.subsets = self.options_of("subset")
        # Every result rests on the subsets, so none can itself be a list.
        lists = {*named_files([self.subsets.get(name) for name in SUBSETS])}
        tables = [stage.table for stage in STAGES.values() if (folder.path / stage.table).resolve() in lists]
        self.refuse_to_replace(tables)
        self.narrow = {"chr": self.subsets.pop("chr")} if "chr" in self.subsets else {}
        if "extract" in self.subsets and not is_genome_wide(self.read(), usable(self.subsets["extract"])):
            self.narrow["extract"] = self.subsets.pop("extract")

    def reach_goal(self) -> None:
        """Make sure of every stage that the goal needs."""
        self.variants()
        (self.everything if self.goal == "report" else getattr(self, self.goal))()

    def _require_no_relatives(self, stage: str) -> None:
        if not self.method.keeps_relatives or (self.unmatched_model and stage != "finemap"):
            return
        remedy = (
            "Add --model polygenic or --model polygenic-binary, or" if stage != "finemap" else "To go on,"
        )
        raise InputError(
            f"--method {self.options['method']} keeps relatives, which matched strata do not allow for. "
            f"{remedy} first run `bayesmclr screen --out {self.folder.path} --method mclr`."
        )

    def qc(self) -> str:
        """Read, take the subsets that apply everywhere, and filter."""
        if "qc" in self.done:
            return "qc"
        options = self.options_of("qc")
        filtered = options.pop("qc", True) and not self.inputs.hla

        def compute(pool_size: Any = None, **options: Any) -> Cohort:
            cohort = subset(self.read(), **{name: options.pop(name) for name in SUBSETS if name in options})
            narrowing.narrowed(cohort, **self._usable_narrow())  # A mistake in these shows before QC runs.
            require_comparison(cohort, self.goal, self.method, self.options)
            require_truncation(cohort, self.goal, self.method, self.options)
            if pool_size is not None:
                from bayesmclr.matching import choose_controls

                cohort = choose_controls(cohort, pool_size=pool_size, threads=options.get("threads"))
            return STAGES["qc"].verb(cohort, **options) if filtered else cohort

        facts = {"read": asdict(self.inputs), "inputs": self.inputs.fingerprints, "filtered": filtered}
        facts["identity"] = [self.inputs.identity(), filtered]
        if not filtered:
            return self.stage("qc", compute, {}, self.subsets, facts)
        if self._keeps_relatives():
            options = {"relatives": "keep", "pool_size": None} | options
        if "pool_size" not in options:
            given = {name: usable(value) for name, value in self.options.items()}
            options["pool_size"] = None if needs_whole_pool(given, self.read) else "auto"
        return self.stage("qc", wraps(STAGES["qc"].verb)(compute), {}, options | self.subsets, facts)

    def _keeps_relatives(self) -> bool:
        """Whether QC leaves relatives in by default. No command changes that for a study in passing."""
        if "strata" in self.options or self.method.keeps_relatives:
            return True
        kept_before = self.earlier.get("qc", {}).get("options", {}).get("relatives") == "keep"
        if self.goal in ("qc", "eigenmap"):
            return kept_before and "kinship" in self.earlier
        if self.goal != "kinship":
            return False
        if kept_before or not self.earlier.keys() & {"eigenmap", "match", "screen", "compare", "finemap"}:
            return True
        if "relatives" not in self.options:
            self.folder.say(
                "Kinship is of the study's own cohort, from which QC removed undeclared relatives. For "
                "everyone's kinship, use another folder."
            )
        return False

    def _usable_narrow(self) -> dict[str, Any]:
        return {name: usable(value) for name, value in self.narrow.items()}

    def _conditioning_outside_the_subset(self) -> list[str]:
        """Every later stage reads these variants, so they stay in the cohort."""
        if not (self.narrow and self.options.get("condition")):
            return []
        whole, condition = self.study.result("qc"), self.options["condition"]
        if "condition" in self.request.given:
            whole.variant_positions(condition)  # A misspelt ID is refused before any result is set aside.
        tested = subset(whole, **self._usable_narrow()).variants["variant_id"]
        untested = whole.variants["variant_id"].drop(tested.index)
        return untested[untested.isin(condition)].tolist()

    def variants(self) -> str:
        """Choose the variants to be tested, and write every variant's fate."""
        if "variants" in self.done:
            return "variants"
        before = {"cohort": self.qc()}
        outside = self._conditioning_outside_the_subset()
        record = self.record(self.narrow | ({"condition": outside} if outside else {}), before)
        if not self.reuse("variants", record):
            if self.narrow or narrowing.LEFT_OUT in self.folder.manifest["files"]:
                self.announce("variants", "Variants to test", record)
            whole = self.study.result("qc")
            cohort = narrowing.narrowed(whole, outside, **self._usable_narrow())
            self.refuse_to_replace(["variants.tsv"])
            self.folder.commit("variants", record | {"seconds": 0.0}, narrowing.writers(cohort, whole))
            self.results["variants"] = cohort
            if notes := cohort.notes[len(whole.notes) :]:
                self.folder.say("\n  - ".join(["Variants to test", *notes]))
        self.done.add("variants")
        return "variants"

    def eigenmap(self) -> str:
        """Fit the map, or take the given one."""
        before, options = {"cohort": self.qc()}, self.options_of("eigenmap")
        if "eigenmap" not in options:
            return self.stage("eigenmap", None, before, options)
        from bayesmclr.ancestry import Eigenmap

        return self.stage("eigenmap", Eigenmap.from_table, before, {"source": options["eigenmap"]})

    def match(self) -> str:
        """Match, or take the given strata."""
        if "match" in self.done:
            return "match"
        before = {"cohort": self.qc()}
        on_a_map = "strata" not in self.options and self.options.get("distance") != "ibs"
        has_controls = on_a_map and (self.study.result("qc").roles["role"] == "control").any()
        if "eigenmap" in self.options or has_controls:
            before["ancestry"] = self.eigenmap()
        options = self.options_of("match")
        if "strata" in options:
            return self.stage("match", _given_strata, before, {"source": options["strata"]})
        if not options.get("exact"):  # Covariates matter to matching only as columns to match exactly on.
            options = {name: value for name, value in options.items() if BY_NAME[name].home != "screen"}
        return self.stage("match", None, before, options)

    def kinship(self) -> str:
        """Estimate kinship."""
        return self.stage("kinship", None, {"cohort": self.qc()}, self.options_of("kinship"))

    def screen(self) -> str:
        """Test the chosen variants."""
        if "screen" in self.done:
            return "screen"
        before, options = {"cohort": self.variants()}, self.options_of("screen")
        if self.method.needs == "strata" or ("strata" in self.options and "strata" in self.method.options):
            before["strata"] = self.match()
        if (self.method.needs == "eigenmap" and "strata" not in before) or options.get("residual_axes"):
            before["ancestry"] = self.eigenmap()
        if "model" in self.options and "grm" not in self.method.options:
            options.pop("grm", None)  # It is the model's.
        # A region can be fine-mapped before any screen. It stays only if it asked the same question.
        facts, mapped = {}, self.folder.stages.get("finemap")
        if (
            mapped
            and "screen" not in mapped["rests_on"]
            and _question(mapped["options"]) != _question(options)
        ):
            facts["contradicts"] = ["finemap"]

        @wraps(STAGES["screen"].verb)
        def on_the_genome(cohort: Cohort, **arguments: Any) -> "Scan":
            return narrowing.scan_of(STAGES["screen"].verb(self.study.result("qc"), **arguments), cohort)

        # A conditional test takes each variant by itself. The other methods may learn from the whole genome.
        verb = on_the_genome if self.narrow and not self.method.is_conditional else None
        self.stage("screen", verb, before, options, facts)
        if self.folder.stages["screen"]["key"] != self.earlier.get("screen", {}).get("key"):
            # If a later stage fails or is stopped, the next command must still ask this screen's question.
            self.request.remember(self.folder, unfinished=("posterior", "finemap", "report"))
        return "screen"

    def compare(self) -> str:
        """Screen the whole genome by several methods."""
        before = {"cohort": self.qc()}
        for name in self.options.get("methods", ()):
            require_choice("method", name, METHODS)
        needs = {METHODS[name].needs for name in self.options.get("methods", METHODS)}
        if "eigenmap" in needs:
            before["ancestry"] = self.eigenmap()
        if "strata" in needs:
            before["strata"] = self.match()
        if self.narrow:
            self.folder.say(
                "The comparison is of all variants, since lambda is a measure of the whole genome."
            )
        return self.stage("compare", None, before, self.options_of("compare"))

    def posterior(self) -> str:
        """Fit the screen's hits."""
        before, options = {"cohort": self.variants()}, self.options_of("posterior")
        if not self.unmatched_model and self.method.compares != "trios":
            before["strata"] = self.match()
        if options.get("heterogeneity_by") == "cluster":
            before["ancestry"] = self.eigenmap()
        before["scan"] = self.screen()
        if not (self.narrow and is_polygenic(self.options)):
            return self.stage("posterior", None, before, options)

        @wraps(STAGES["posterior"].verb)
        def on_the_genome(cohort: Cohort, scan: "Scan", **arguments: Any) -> Any:
            whole = self.study.result("qc")
            return STAGES["posterior"].verb(whole, scan=narrowing.padded(scan, whole), **arguments)

        return self.stage("posterior", on_the_genome, before, options)

    def finemap(self, loci: list[int] | None = None) -> str:
        """Fine-map the region or the HLA types; or else the screen's `loci`, by default all of them."""
        before, options = {"cohort": self.variants()}, self.options_of("finemap")
        if self.inputs.hla:  # The types are the cohort, and there are no SNPs to match on.
            del options["hla"]
        can_match = not self.inputs.hla or self.options.keys() & {"strata", "eigenmap"}
        # Only covariates and the batch check can reach a region without a screen to inherit from.
        alone = self.options.keys() & {"region", "hla"} and not self.options.keys() & _ASKED_BY_A_SCREEN
        if "screen" in self.earlier or "screen" in self.done or not alone:
            before["scan"] = self.screen()
            options = {name: value for name, value in options.items() if BY_NAME[name].home != "screen"}
        if can_match and not ("scan" in before and self.method.compares == "trios"):
            before["strata"] = self.match()
        verb = STAGES["finemap"].verb
        if loci is None:
            return self.stage("finemap", verb, before, options)

        @wraps(verb)
        def of_some_loci(scan: "Scan", **arguments: Any) -> Any:
            result = verb(scan=narrowing.with_loci(scan, loci), **arguments)
            note = f"Only {len(loci):,} of the screen's {len(scan.loci):,} loci were fine-mapped."
            return replace(result, notes=(*result.notes, note))

        return self.stage("finemap", of_some_loci, before, options, {"identity": loci, "loci": loci})

    def everything(self) -> None:
        """Every stage that the method allows, for the report."""
        if self.method.needs == "strata" and "strata" not in self.options:
            self.eigenmap()
        self.screen()
        # Posteriors and fine-mapping are on matched strata, which are not valid with relatives left in.
        matched = not self.method.keeps_relatives and self.study.cohort.samples["status"].count()
        if matched or "model" in self.options:
            self.posterior()
        if self.request.given & {"region", "hla"}:
            self._require_no_relatives("finemap")
            self.finemap()
        elif matched:
            try:
                self._finemap_the_best_loci()
            except InputError as error:
                if any(BY_NAME[name].home == "finemap" for name in self.request.given):
                    raise
                self.folder.say(f"Fine-mapping was skipped: {error}")

    def _finemap_the_best_loci(self) -> None:
        stored, loci = self.folder.stages.get("finemap"), self.study.scan.loci
        if self.options.keys() & {"region", "hla"} or (stored and "loci" not in stored):
            self.finemap()
            return
        placed = loci[loci["base_pair_location"] > 0]
        if unplaced := len(loci) - len(placed):
            self.folder.say(f"Fine-mapping skips {counted(unplaced, 'locus', 'loci')} with no position.")
        if len(placed) > MOST_LOCI:
            self.folder.say(
                f"Fine-mapping takes the best {MOST_LOCI} of {len(placed):,} loci. For all of them, run "
                f"`bayesmclr finemap --out {self.folder.path}`."
            )
        chosen = placed["locus"].head(MOST_LOCI).tolist()
        if chosen:
            self.finemap(chosen if len(chosen) < len(loci) else None)


def _question(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a stage's options that are the screen's, and are not at their defaults."""
    screens = {n: value for n, value in options.items() if n in BY_NAME and BY_NAME[n].home == "screen"}
    return {n: value for n, value in screens.items() if value not in (None, [], default_of(BY_NAME[n]))}


def _given_strata(cohort: Cohort, source: PathLike | pd.DataFrame, ancestry: Any = None) -> Strata:
    from bayesmclr.matching import Matching

    return Matching.describe(Strata.from_table(source, cohort), ancestry)
