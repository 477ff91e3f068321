"""The verb `finemap`: its options, its regions, and the assembly of its result."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.annotation.hla_genes import MHC, SHIFTS, build_of, genes_in
from bayesmclr.annotation.regions import Region
from bayesmclr.arrays import Ints
from bayesmclr.assoc.scan import Scan
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError, require_choice
from bayesmclr.finemapping.configurations import Prior
from bayesmclr.finemapping.hla.analyses import analyse
from bayesmclr.finemapping.hla.markers import subset, with_hla
from bayesmclr.finemapping.hla.names import describe_markers
from bayesmclr.finemapping.loci import loci_of
from bayesmclr.finemapping.locus import EFFECT_TYPES, SET_TYPES, Job, map_locus
from bayesmclr.finemapping.result import FineMap
from bayesmclr.finemapping.weights import WeightSource, read_weights, require_overlap
from bayesmclr.io.tables.grid import TableSource
from bayesmclr.io.variants import NOT_HUMAN
from bayesmclr.likelihood.analysis import OPTIONS, Analysis, Names
from bayesmclr.likelihood.complete import most_markers
from bayesmclr.likelihood.settings import AnalysisSettings, GenotypeModel, PseudoControls
from bayesmclr.runtime.cluster import Scheduler, on_cluster, spread_jobs
from bayesmclr.runtime.files import PathLike
from bayesmclr.runtime.parallel import thread_count
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from bayesmclr.ancestry import Eigenmap

MOST_SIGNALS = 30
AROUND_A_LEAD = 5000
"""The most variants that a locus of a screen takes."""

type Tables = dict[str, pd.DataFrame]


def finemap(
    cohort: Cohort,
    strata: Strata | None = None,
    region: str | None = None,
    *,
    scan: Scan | None = None,
    hla: TableSource | Sequence[TableSource] | None = None,
    covar: TableSource | None = None,
    covar_name: Names = None,
    categorical: Names = None,
    condition: Names = None,
    residual_axes: int | None = None,
    ancestry: "Eigenmap | None" = None,
    genotype_model: GenotypeModel | None = None,
    pseudo_controls: PseudoControls | None = None,
    prior_weights: WeightSource | None = None,
    max_signals: int = 10,
    signal_probability: float = 0.5,
    effect_scale: float | None = None,
    coverage: float = 0.95,
    min_purity: float = 0.1,
    joint_effects: bool = True,
    batch_check: bool | None = None,
    reconstruct_parents: bool | None = None,
    alignment: PathLike | Sequence[PathLike] | None = None,
    hla_fields: int = 2,
    hla_analyses: bool = True,
    haplotype_genes: Sequence[str] | None = None,
    build: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> FineMap:
    """Find which variants of a region may be causal, on the matched conditional likelihood.

    Independent searches sample sets of causal variants, and each draw is weighed on the exact likelihood.
    A credible set holds a causal variant with posterior probability `coverage`.

    Parameters
    ----------
    strata
        From `match` or `Strata.from_table`. Trios alone need none, nor do HLA types without SNPs, and
        `scan` brings its own.
    region, scan
        Such as ``"6:32.4M-32.9M"``. Without it: every locus of `scan`, or else the HLA markers.
    hla
        Tables of typed alleles (see `read_hla`). All their genes join a region that touches the MHC.
    covar, covar_name, categorical, condition, residual_axes, ancestry, genotype_model, pseudo_controls
        As in `screen`. With `scan` they are inherited, with or without a `region`, and a conflict is refused.
    prior_weights
        Variant IDs and their relative prior probabilities. An unlisted variant has 1.
    max_signals, signal_probability
        The most causal variants in a locus, and the prior probability that it has any.
    effect_scale
        The prior standard deviation of a log relative risk. By default each locus learns it.
    coverage, min_purity
        A set is reported if no two of its variants have an absolute correlation below `min_purity`.
    joint_effects
        Sample the effects of the sets' leads in PyMC.
    batch_check, reconstruct_parents
        Inherited likewise. Where a source has a gross error, a variant keeps only its calls in trios.
    alignment
        IPD-IMGT/HLA protein alignments (``*_prot.txt``), or their folder, from which residues are derived.
    hla_fields, hla_analyses
        The resolution of alleles, 1 or 2 fields; and whether to add the HLA tables.
    haplotype_genes
        The genes whose haplotypes are tested. By default DRB1 and DQB1.
    build
        The genotypes' build, which places the HLA genes. By default their HLA markers tell.
    scheduler
        A Dask scheduler's address, or a ``distributed.Client``, to spread the loci over.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> cohort = bm.simulate(trios=300, cases=0, controls=0, variants=100, effects=[1.0]).cohort
    >>> scan = bm.screen(cohort, bm.Strata.from_trios(cohort))
    >>> bm.finemap(cohort, scan=scan, joint_effects=False).sets["variants"].tolist()
    ['snp51']
    """
    given = dict(locals())
    _check(max_signals, signal_probability, effect_scale, coverage, min_purity, hla_fields, seed)
    thread_count(threads)
    if build is not None:
        require_choice("build", build, [*SHIFTS, NOT_HUMAN])
    facts = describe_markers(cohort.variants)
    build = build_of(facts["gene"], cohort.variants["base_pair_location"]) or (
        build if build in SHIFTS else None
    )
    loci, notes = _choose_loci(cohort, facts, region, scan, hla is not None, build)
    inherited = None if scan is None else scan.settings
    if strata is None and (inherited is None or inherited.strata is None):
        strata = _default_strata(cohort, facts, notes)
    analysis = Analysis.of(cohort, strata, inherited=inherited, **{name: given[name] for name in OPTIONS})
    analysis = analysis.learned(threads)
    notes += analysis.notes
    if analysis.settings.reconstruct_parents:
        notes.append("Sibships that lack a parent count in z, but not in the search for causal variants.")
    weights = None if prior_weights is None else read_weights(prior_weights)
    prior = Prior(max_signals, signal_probability, scale=effect_scale)
    job = Job(weights, prior, coverage, min_purity, joint_effects, seed, threads)
    settings = analysis.settings.without_people()

    # The HLA genes go to one locus: the best that touches the MHC, or that holds HLA markers.
    has_hla = facts["gene"].notna().to_numpy()
    home = next((k for k, (at, rows) in enumerate(loci) if at.touches_mhc or has_hla[rows].any()), None)
    if home is None and (hla is not None or alignment is not None):
        raise InputError("HLA types or alignments were given, but no region touches the MHC (6:28.4M-33.6M).")
    if not loci:
        return _nothing(settings)

    # Users' files are read here, since a cluster's workers have another working folder.
    cohorts, typing = [subset(cohort, variants) for _, variants in loci], list[str]()
    if home is not None:
        cohorts[home], typing = with_hla(cohorts[home], hla, alignment, hla_fields, build)
    if weights is not None:
        require_overlap(
            weights, pd.concat([part.variants["variant_id"] for part in (cohorts[home or 0], cohort)])
        )

    analyses = analysis.at_each(cohorts)

    def one_locus(number: int) -> tuple[Tables, Tables, list[str]]:
        tables, remarks = map_locus(analyses[number], loci[number][0], job)
        if number == home:
            remarks = typing + remarks
        if len(loci) > 1:
            remarks = [f"Locus {number + 1}: {remark}" for remark in remarks]
        if number != home or not hla_analyses:
            return tables, {}, remarks
        hla_tables, more = analyse(analyses[number], job, hla_fields, haplotype_genes)
        return tables, hla_tables, remarks + more

    with on_cluster(scheduler):
        parts, hla_tables, remarks = zip(*spread_jobs(one_locus, range(len(loci)), label="Loci"), strict=True)
    genes = genes_in(build or "GRCh37") if build or hla is not None else None
    return FineMap(
        **_joined(parts),
        genes=genes,
        **hla_tables[home or 0],
        notes=(*notes, *chain(*remarks)),
        settings=settings,
    )


def _joined(parts: Sequence[Tables]) -> Tables:
    """The loci's tables end to end, with loci and sets numbered throughout."""
    earlier_sets = np.cumsum([0, *(len(part["sets"]) for part in parts)])
    joined = {}
    for name in parts[0]:
        table = pd.concat([part[name].assign(locus=k) for k, part in enumerate(parts, 1)], ignore_index=True)
        if "credible_set" in table:
            table["credible_set"] += earlier_sets[table["locus"] - 1]
        joined[name] = table
    return joined


def _check(
    signals: int,
    any_signal: float,
    scale: float | None,
    coverage: float,
    purity: float,
    fields: int,
    seed: int,
) -> None:
    rules = [
        (
            "max_signals",
            signals,
            signals in range(1, MOST_SIGNALS + 1),
            f"a whole number from 1 to {MOST_SIGNALS}",
        ),
        ("signal_probability", any_signal, 0 < any_signal < 1, "between 0 and 1"),
        ("effect_scale", scale, scale is None or 0.001 <= scale <= 5, "from 0.001 to 5"),
        ("coverage", coverage, 0.5 <= coverage <= 0.999, "from 0.5 to 0.999"),
        ("min_purity", purity, 0 <= purity <= 1, "from 0 to 1"),
        ("hla_fields", fields, fields in (1, 2), "1 or 2"),
        ("seed", seed, seed >= 0, "0 or more"),
    ]
    for name, value, allowed, wanted in rules:
        if not allowed:
            raise InputError(f"{name} must be {wanted}, not {value}.")


def _choose_loci(
    cohort: Cohort, facts: pd.DataFrame, region: str | None, scan: Scan | None, typed: bool, build: str | None
) -> tuple[list[tuple[Region, Ints]], list[str]]:
    """Each region with the positions of its variants, and notes."""
    if region is not None:
        place = Region.parse(region)
        if not len(variants := place.variants(cohort)) and not (typed and place.touches_mhc):
            raise place.why_empty(cohort, build)
        return [(place, variants)], [doubt] if (doubt := place.other_build(build)) else []
    hla_markers = (Region("6", *MHC), np.flatnonzero(facts["gene"].notna()))
    if scan is None:
        if not (typed or len(hla_markers[1])):
            raise InputError("There is nothing to fine-map. Give a region, a scan or HLA types.")
        return [hla_markers], []
    loci, notes, most = [], [], min(AROUND_A_LEAD, most_markers(len(cohort.samples)))
    for place, lead in loci_of(scan):
        if not len(variants := place.variants(cohort)):
            raise InputError(
                f"The scan has a locus at {place}, but the cohort no variant. Use the screened cohort."
            )
        if len(variants) > most:
            places = cohort.variants["base_pair_location"].to_numpy()[variants]
            if not lead:
                raise InputError(
                    f"{len(variants):,} variants have no position, so they form no locus. Add a map."
                )
            nearest = np.sort(np.argsort(np.abs(places - lead), kind="stable")[:most])
            notes.append(
                f"{place} holds {len(variants):,} variants: the {most:,} nearest its lead were kept."
            )
            place, variants = Region(place.chromosome, *places[nearest[[0, -1]]].tolist()), variants[nearest]
        loci.append((place, variants))
    if typed and not any(place.touches_mhc for place, _ in loci):
        loci.append(hla_markers)
    return loci, notes


def _default_strata(cohort: Cohort, facts: pd.DataFrame, notes: list[str]) -> Strata | None:
    """HLA types alone cannot show ancestry, so their cases and controls share one stratum."""
    if facts["gene"].isna().any() or not (cohort.roles["role"] == "control").any():
        return None
    unrelated = cohort.samples.loc[cohort.roles["role"].isin(["case", "control"]), ["FID", "IID"]]
    notes.append(
        "Without SNPs nobody is matched: all cases meet all controls in one stratum, and any trios stand "
        "alone. Ancestry can confound HLA, so give strata or covariates if you have them."
    )
    return Strata.from_table(unrelated.assign(stratum="all"), cohort)


def _nothing(settings: AnalysisSettings) -> FineMap:
    def empty(types: dict[str, str]) -> pd.DataFrame:
        return pd.DataFrame(columns=[*types, "locus"]).astype(types | {"locus": "int64"})

    return FineMap(
        empty({"variant_id": "str", "pip": "float64", "credible_set": "Int64"}),
        empty(SET_TYPES),
        empty(EFFECT_TYPES),
        empty({"signals": "int64", "probability": "float64"}),
        empty({"region": "str"}),
        empty({"first": "str", "second": "str", "r": "float64"}),
        notes=("The screen has no hit, so nothing was fine-mapped. Name a region.",),
        settings=settings,
    )
