"""The methods paragraph, written from what was run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayesmclr import __version__
from bayesmclr.assoc.scan import hit_threshold
from bayesmclr.matching import Matching
from bayesmclr.matching.pool import NOT_NEEDED
from bayesmclr.qc.variant_filters import FAILED_FILTER
from bayesmclr.report.blocks import Block, Facts, References, Section, Text
from bayesmclr.report.results import Results
from bayesmclr.report.sections.sources import SOURCES
from bayesmclr.report.wording import below, listed, sample
from bayesmclr.results import counted

_THRESHOLDS = {
    "min_person_call_rate": "people with a call rate below {}",
    "min_variant_call_rate": "variants with a call rate below {}",
    "min_maf": "variants with a minor allele frequency below {}",
    "min_hwe_p": "variants with a Hardy-Weinberg p-value below {}",
}
_PSEUDO_CONTROLS = {
    "complement": "one pseudo-control, made of the two untransmitted alleles",
    "all": "all three of its pseudo-controls",
}
_NOT_SETTINGS = ("threads", "seed", "scheduler")


def methods_section(study: Results) -> Section:
    """The paragraph, its sources, and each stage's settings where they are on record."""
    writer = _Writer(study)
    parts = (
        writer.cohort,
        writer.ancestry,
        writer.matching,
        writer.screen,
        writer.adjustment,
        writer.posterior,
        writer.fine_mapping,
        writer.software,
    )
    blocks: list[Block] = [Text(" ".join(sentence for part in parts for sentence in part()))]
    if writer.cited:
        blocks.append(References([SOURCES[key] for key in writer.cited]))
    stages = {
        f"{stage} ({record['seconds']:,.1f} s)" if "seconds" in record else stage: settings
        for stage, record in study.provenance.get("stages", {}).items()
        if (settings := _settings(_applied(study, stage)))
    }
    if stages:
        blocks += [
            Text("Options that were unset, or set to none, are left out.", "Settings."),
            Facts({}, [f"{k}: {v}" for k, v in stages.items()]),
        ]
    return Section("methods", "Methods", blocks)


def _applied(study: Results, stage: str) -> Mapping[str, Any]:
    """A stage's options, less those of the screen that belong to other methods."""
    options, method = study.options(stage), study.method
    if stage != "screen" or method is None:
        return options
    return {name: value for name, value in options.items() if name in ("method", *method.options)}


def _settings(options: Mapping[str, Any]) -> str:
    given = {name: value for name, value in options.items() if value not in (None, [], ())}
    return ", ".join(f"{name} {_shown(value)}" for name, value in given.items() if name not in _NOT_SETTINGS)


def _shown(value: Any) -> str:
    """An option's value. A path can name a person or an institution, so none is shown."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return " ".join(map(_shown, value)) if len(value) <= 5 else f"({len(value):,} given)"
    return "(from a file)" if {"/", "\\"} & set(str(value)) else str(value)


@dataclass
class _Writer:
    """Each method gives the sentences on one stage, and claims only what a result or an option shows."""

    study: Results
    cited: list[str] = field(default_factory=list)

    def cite(self, key: str) -> str:
        if key not in self.cited:
            self.cited.append(key)
        return f"[{self.cited.index(key) + 1}]"

    def cohort(self) -> list[str]:
        if (cohort := self.study.cohort) is None:
            return []
        people, variants = len(cohort.samples), len(cohort.variants)
        read = (
            f"Genotypes of {counted(people + len(cohort.excluded_samples), 'person', 'people')} at "
            f"{counted(variants + len(cohort.excluded_variants), 'variant')} were read"
        )
        if (sources := cohort.samples["source"].nunique()) > 1:
            read += f" from {sources} cohorts"
        if not self.study.provenance.get("stages", {}).get("qc", {}).get("filtered", True):
            return [f"{read}, and no quality filter was applied."]
        if spare := int((cohort.excluded_samples["reason"] == NOT_NEEDED).sum()):
            read += (
                ". From a large pool of controls, those nearest in ancestry to the affected people were "
                f"chosen on principal components, and {counted(spare, 'control was', 'controls were')} set "
                "aside before quality control. Of the rest,"
            )
        else:
            read += ", of which"
        options = self.study.options("qc")
        filters = [
            words.format(f"{options[name]:g}")
            for name, words in _THRESHOLDS.items()
            if isinstance(options.get(name), int | float)
        ]
        if (cohort.excluded_variants["reason"] == FAILED_FILTER).any():
            filters.append("sites that failed the caller's FILTER")
        among = f" Among its checks, quality control excluded {listed(filters)}." if filters else ""
        return [f"{read} {people:,} people and {variants:,} variants were kept.{among}"]

    def ancestry(self) -> list[str]:
        if (ancestry := self.study.ancestry) is None:
            return []
        if not ancestry.mapped:
            return ["The variants could not show ancestry."]
        axes = counted(ancestry.dims, "axis", "axes")
        if ancestry.basis is None:
            return [f"Ancestry was described by given coordinates on {axes}."]
        if ancestry.basis.route == "linear":
            how = f"principal components {self.cite('patterson')}"
        else:
            how = f"spectral embedding {self.cite('lee')}"
        if self.study.options("eigenmap").get("onto"):
            how += " of a saved base sample"
        outcome = f"gave {axes}" if ancestry.dims else "showed no structure"
        if ancestry.insets:
            broad = counted(len(ancestry.insets), "broad ancestry", "broad ancestries")
            outcome += f", with {broad} mapped again"
        return [f"Ancestry was mapped from {len(ancestry.tag_snps):,} tag SNPs by {how}, which {outcome}."]

    def matching(self) -> list[str]:
        strata, options = self.study.strata, self.study.options("match")
        if strata is None or not (strata.table["role"] == "control").any():
            return []
        outcome = f"{len(strata.shapes()):,} strata"
        if "source" in options or not isinstance(strata, Matching):
            return [f"People were compared within {outcome} that were given."]
        if strata.solver is None or not (strata.distance == "ibs" or "EV1" in strata.places):
            return [f"Affected people and controls were placed in {outcome}, without matching on a distance."]
        designs = {"pair": f"optimal 1:{options.get('controls_per_case')} matching"}
        how = designs.get(options.get("design", ""), "optimal matching")
        if options.get("design") == "full":
            how = f"optimal full matching {self.cite('hansen')}"
        caliper = "no caliper" if strata.caliper is None else f"a caliper of {strata.caliper:.3g}"
        exact = f", and exactly on {listed(options['exact'])}" if options.get("exact") else ""
        distance = "identity by state" if strata.distance == "ibs" else "the map"
        return [
            f"Affected people were joined to controls by {how} on {distance}, with {caliper}{exact}, "
            f"giving {outcome}."
        ]

    def screen(self) -> list[str]:
        study, options = self.study, self.study.options("screen")
        if (scan := study.scan) is None:
            return []
        settings, compares = scan.settings, study.method.compares if study.method else None
        if compares == "strata":
            test = f"the score test of conditional logistic regression within strata {self.cite('crossett')}"
        elif compares == "trios":
            test = f"the transmission disequilibrium test {self.cite('spielman')}"
        elif compares == "pooled":
            papers = f"{self.cite('nagelkerke')} {self.cite('epstein')}"
            test = f"pooling the alleles of trios and unrelated people, with tests of that pooling {papers}"
        else:
            described = f" ({study.method.description})" if study.method else ""
            test = f"the method {scan.method}{described}; for a review see {self.cite('astle')}"
        within = f" in {sample(study.roles)}" if study.roles else ""
        model = "" if scan.genotype_model == "multiplicative" else f", under a {scan.genotype_model} model,"
        sentences = [f"Each variant was tested{within}{model} by {test}."]
        if compares == "strata" and {"proband", "control"} <= study.roles.keys():
            sentences.append(
                f"A proband matched to controls brought {_PSEUDO_CONTROLS[settings.pseudo_controls]}."
            )
        if compares == "strata" and options.get("p_values") == "saddlepoint":
            sentences.append("Small p-values came from a saddlepoint approximation.")
        if settings.batch_check and "support" in scan.table and "control" in study.roles:
            sentences.append(
                "Each source of genotypes was allowed an offset in allele frequency. Small offsets were "
                "learned across the genome and allowed for in every test. A source was not relied on at a "
                "variant where people of like status in other sources, or a hit's neighbours in LD, pointed "
                "to a gross one."
            )
        return [*sentences, f"A hit is a variant with {below(hit_threshold(len(scan.table)))}."]

    def adjustment(self) -> list[str]:
        adjusted = self.study.settings.adjusted_for if self.study.settings else []
        return [f"The analysis was adjusted for {listed(adjusted)}."] if adjusted else []

    def posterior(self) -> list[str]:
        if (fit := self.study.posterior) is None or fit.table.empty:
            return []
        sizes = fit.idata["posterior"].sizes
        return [
            f"Posteriors of the effects of {counted(len(fit.table), 'variant')} came from the {fit.model} "
            f"model, with {sizes['chain']} chains of {sizes['draw']:,} draws. Intervals are equal-tailed."
        ]

    def fine_mapping(self) -> list[str]:
        if not (loci := sum(len(fine_map.loci) for fine_map in self.study.fine_maps)):
            return []
        sentences = [
            f"In {counted(loci, 'locus', 'loci')}, credible sets came from a search over causal "
            "configurations on the conditional likelihood."
        ]
        if any(fine_map.hla_stepwise is not None for fine_map in self.study.fine_maps):
            sentences.append(f"HLA effects were also selected by stepwise regression {self.cite('cordell')}.")
        return sentences

    def software(self) -> list[str]:
        versions = dict(self.study.provenance.get("versions", {}))
        ours = f"The analysis used bayesmclr {versions.pop('bayesmclr', __version__)}"
        libraries = (
            f" ({', '.join(f'{name} {version}' for name, version in versions.items())})" if versions else ""
        )
        seed = self.study.provenance.get("seed")
        return [f"{ours}{libraries}" + ("." if seed is None else f", with seed {seed}.")]
