"""Every option of a study, once: the command line and `run` both read this table.

Defaults are not here. They are in the signatures of the verbs that the stages call, where `defaults` finds them.
"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from typing import Any

DEFAULT = "default"
"""The value that takes back a remembered option."""
SUBSETS = ("keep", "remove", "extract", "exclude")


def number_or_word(text: str) -> float | str | None:
    """A number, ``auto``, or ``none`` to switch something off."""
    return {"none": None, "auto": "auto"}[text.lower()] if text.lower() in ("none", "auto") else float(text)


def word(text: str) -> str | None:
    """A choice in any letter case, or ``none`` to switch something off."""
    return None if text.lower() == "none" else text.lower()


def names(text: str) -> list[str]:
    """Names separated by commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


@dataclass(frozen=True)
class Option:
    """A keyword of one or more stages' verbs.

    Attributes
    ----------
    stages
        The stages that receive it, separated by spaces. It is listed under the first.
    value
        How help shows its value. ``on`` and ``off`` are switches: ``--name`` and ``--no-name``.
    files
        Whether the value can name files, whose contents then decide if a stage can be reused.
    """

    name: str
    stages: str
    value: str
    help: str
    parse: Callable[[str], Any] = str
    files: bool = False
    repeats: bool = False

    @property
    def flag(self) -> str:
        """Its spelling on the command line."""
        return ("--no-" if self.value == "off" else "--") + self.name.replace("_", "-")

    @property
    def home(self) -> str:
        """The stage that it is listed under."""
        return self.stages.split()[0]

    @property
    def is_switch(self) -> bool:
        """Whether it takes no value."""
        return self.value in ("on", "off")

    @property
    def takes_none(self) -> bool:
        """Whether ``none`` is one of its values. For any other option, ``none`` means the default."""
        return self.parse is number_or_word or "none" in self.value.split("|")

    @property
    def takes_words(self) -> bool:
        """Whether its value may be a word as well as a file."""
        return self.value.endswith(("|FILE", "|FILE.toml"))

    def spelled(self, value: Any) -> str:
        """The option with this value, as it is typed."""
        name = self.name.replace("_", "-")
        if self.is_switch:
            on = self.value == "off" if isinstance(value, str) or value is None else value
            return f"--{name}" if on else f"--no-{name}"
        if isinstance(value, list | tuple):
            if self.repeats:
                return " ".join(map(self.spelled, value))
            value = ",".join(map(str, value[:10])) + (",..." if len(value) > 10 else "")
        if not isinstance(value, str | Real | PathLike | None):
            return f"--{name} (given from Python)"
        return f"--{name} {shlex.quote('none' if value is None else str(value))}"


_ALL = "general eigenmap match kinship screen compare posterior finemap"

# fmt: off
OPTIONS = (
    Option("seed", _ALL, "N", "for everything random", int),
    Option("threads", f"{_ALL} read qc", "N", "default: one for each core", int),

    Option("scheduler", "general", "ADDRESS", "spread the work over this Dask cluster"),

    Option("controls", "read", "GENO", "more genotypes, in which everyone is a control", files=True, repeats=True),
    Option("pheno", "read", "FILE", "a table of status or trait, and perhaps sex and parents", files=True),
    Option("pheno_name", "read", "COLUMN", "the column that holds the phenotype"),
    Option("sources", "read", "FILE", "where each person was typed, for files merged beforehand", files=True),
    Option("build", "read export finemap", "NAME", "NCBI36, GRCh37, GRCh38 or other (default: from the files)"),
    Option("min_overlap", "read", "SHARE", "of variants, between two cohorts", float),

    Option("keep", "subset", "FILE", "use only these people (FID IID, or IID)", files=True),
    Option("remove", "subset", "FILE", "leave out these people", files=True),
    Option("extract", "subset", "FILE", "test only these variants", files=True),
    Option("exclude", "subset", "FILE", "leave out these variants", files=True),
    Option("chr", "subset", "1-3,7,X", "test only these chromosomes"),

    Option("qc", "qc", "off", "quality control; without it, all that can be analysed is kept"),
    Option("pool_size", "qc", "N|none", "controls to keep from a huge pool", number_or_word),
    Option("min_person_call_rate", "qc", "RATE", "of a person, or none", number_or_word),
    Option("min_variant_call_rate", "qc", "RATE", "in each source", number_or_word),
    Option("min_maf", "qc", "X", "least minor allele frequency", number_or_word),
    Option("min_hwe_p", "qc", "P", "Hardy-Weinberg test, allowing for subpopulations", number_or_word),
    Option("min_missingness_p", "qc", "P", "test of call rate against status", number_or_word),
    Option("max_trio_mendel_rate", "qc", "RATE", "Mendel errors in a trio", number_or_word),
    Option("max_variant_mendel_rate", "qc", "RATE", "Mendel errors at a variant", number_or_word),
    Option("max_heterozygosity_z", "qc", "Z", "in robust standard deviations", number_or_word),
    Option("wrong_sex", "qc", "correct|exclude|none", "where X contradicts the recorded sex", word),
    Option("wrong_parents", "qc", "unlink|none", "where the genotypes rule out a parent", word),
    Option("max_kinship", "qc", "X", "above it, two people are relatives", number_or_word),
    Option("relatives", "qc", "remove|keep", "default: remove, unless the analysis allows for them", word),

    Option("eigenmap", "eigenmap", "FILE", "use these coordinates as they are", files=True),
    Option("dims", "eigenmap", "N", "number of axes (default: chosen by the rule)", int),
    Option("onto", "eigenmap", "SAVED_MAP", "project onto a saved map or study folder", files=True),
    Option("embedding", "eigenmap", "spectral|pca", "how the map is made", word),
    Option("dimension_rule", "eigenmap", "eigengap|tracy-widom", "how the axes are counted", word),
    Option("tag_method", "eigenmap", "hclust|prune|none", "how tag SNPs are chosen", str.lower),
    Option("tag_r2", "eigenmap", "R2", "largest squared correlation between tag SNPs", float),
    Option("tag_window", "eigenmap", "N", "how many tag SNPs apart that holds", int),
    Option("tag_min_maf", "eigenmap", "X", "least minor allele frequency of a tag SNP", float),
    Option("max_tags", "eigenmap", "N", "most tag SNPs", int),
    Option("keep_long_range_ld", "eigenmap", "on", "use the MHC and like regions too"),
    Option("base", "eigenmap", "auto|balanced|all|controls", "whom the map is fitted on", word),
    Option("base_size", "eigenmap", "N", "most people in the base sample", int),
    Option("outlier_sd", "eigenmap", "X|none", "distance that makes an ancestry outlier", number_or_word),

    Option("strata", "match", "FILE", "use these strata; nobody is matched or removed as a relative", files=True),
    Option("caliper", "match", "X|none", "longest distance in a match", number_or_word),
    Option("design", "match", "full|pair", "full matching, or pairs", word),
    Option("controls_per_case", "match", "M", "with --design pair: 1:M matching", int),
    Option("min_controls", "match", "M", "least controls for each affected person", int),
    Option("max_controls", "match", "M", "most controls for each affected person", int),
    Option("closest_controls", "match", "M", "after matching, keep the closest M in each stratum", int),
    Option("exact", "match", "COLUMN,...", "match exactly on sex, source, or columns of --covar", names),
    Option("distance", "match", "eigenmap|ibs", "what people are matched on", word),
    Option("cases_first", "match", "on", "match cases, then probands to the controls left"),
    Option("size_cost", "match", "X", "distance worth one person of effective sample size", number_or_word),
    Option("solver", "match", "auto|networkx|ortools", "the library that finds the matching", word),

    Option("kinship_estimator", "kinship screen", "NAME", "correlation, centred, ibs, allele-sharing or pedigree", word),
    Option("kinship_frequencies", "kinship", "sample|iterated", "iterated allows for the pedigree", word),
    Option("kinship_rank", "kinship screen", "N", "keep N eigenvectors; needed past 20,000 people", int),

    Option("method", "screen", "NAME", "the test: mclr, tdt, lmm and others", str.lower),
    Option("covar", "screen match compare finemap", "FILE", "covariates: numbers, dates or labels", files=True),
    Option("covar_name", "screen compare finemap", "COLUMN,...", "the covariates to use; sex and source need no table", names),
    Option("categorical", "screen compare finemap", "COLUMN,...", "covariates whose values are labels", names),
    Option("grm", "screen compare posterior", "GCTA_PREFIX", "use this kinship as it is", files=True),
    Option("leave_chromosome_out", "screen", "off", "mixed models: estimate kinship without the tested chromosome"),
    Option("condition", "screen", "ID,...", "adjust for these variants", names),
    Option("residual_axes", "screen", "N", "also adjust for N axes of the eigenmap", int),
    Option("genotype_model", "screen", "NAME", "multiplicative, dominant, recessive or general", word),
    Option("pseudo_controls", "screen", "complement|all", "all is the recipe of the mCLR paper", word),
    Option("p_values", "screen", "saddlepoint|normal", "how tails are found", word),
    Option("batch_check", "screen finemap", "off", "check borrowed controls at every variant"),
    Option("reconstruct_parents", "screen", "on", "also use sibships that lack a parent"),
    Option("parent_of_origin", "screen", "on", "add a test of paternal against maternal transmission"),
    Option("gc_trim", "screen", "SHARE", "what gc-trimmed leaves out of lambda", float),
    Option("null_snps", "screen", "N", "for stepwise, shrinkage, stratification-score", int),
    Option("score_strata", "screen", "N", "quantiles of the stratification score", int),

    Option("methods", "compare", "NAME,...", "the methods to compare", names),

    Option("variants", "posterior report export", "ID,...", "default: the screen's hits", names),
    Option("model", "posterior", "NAME|FILE.toml", "a model, or your copy of its settings", files=True),
    Option("max_hits", "posterior", "N", "most hits to fit", int),
    Option("inflation", "posterior", "X", "a factor on every variance (default: from the screen)", float),
    Option("effect_groups", "posterior", "frequency|FILE", "groups of variants with their own effect sizes", files=True),
    Option("heterogeneity_by", "posterior", "design|source|cluster|FILE", "groups of the heterogeneity model", files=True),
    Option("draws", "posterior", "N", "draws a chain (default: the model's)", int),
    Option("tune", "posterior", "N", "warm-up steps", int),
    Option("chains", "posterior", "N", "chains", int),

    Option("region", "finemap report", "CHR:FROM-TO", "default: every locus of the screen"),
    Option("hla", "finemap", "FILE", "typed HLA alleles; finemap then needs no GENO (may be repeated)", files=True, repeats=True),
    Option("alignment", "finemap", "FILE|DIR", "IPD-IMGT/HLA protein alignments, for residues (may be repeated)", files=True, repeats=True),
    Option("hla_fields", "finemap", "1|2", "resolution of HLA alleles", int),
    Option("hla_analyses", "finemap", "off", "add the tables of HLA tests"),
    Option("haplotype_genes", "finemap", "GENE,...", "the genes whose haplotypes are tested", names),
    Option("prior_weights", "finemap", "FILE", "variant IDs and relative prior probabilities", files=True),
    Option("max_signals", "finemap", "N", "most causal variants in a locus", int),
    Option("signal_probability", "finemap", "P", "prior probability of any causal variant", float),
    Option("effect_scale", "finemap", "X", "prior standard deviation of effects (default: learned)", float),
    Option("coverage", "finemap", "P", "of a credible set", float),
    Option("min_purity", "finemap", "R", "least |r| within a reported set", float),
    Option("joint_effects", "finemap", "off", "sample the leads' effects, which loads PyMC"),

    Option("genes", "report", "FILE", "a GTF, GFF or BED file, for the nearest genes", files=True),
    Option("title", "report", "TEXT", "the report's heading"),

    Option("format", "export", "NAME,...", "gwas-ssf, locuszoom, plink2, gcta, gemma, clogit, parquet",
           names),
)
# fmt: on
BY_NAME = {option.name: option for option in OPTIONS}
