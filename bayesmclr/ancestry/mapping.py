"""The `eigenmap` verb: fit a map to a cohort, or project the cohort onto a saved one."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayesmclr.ancestry.base_sample import choose_base, without_relatives
from bayesmclr.ancestry.insets import Inset, fit_insets, place_on_insets
from bayesmclr.ancestry.options import (
    FEWEST_PEOPLE,
    FEWEST_SNPS,
    BaseSample,
    DimensionRule,
    Embedding,
    Options,
    TagMethod,
)
from bayesmclr.ancestry.outliers import set_aside_reasons
from bayesmclr.ancestry.people import people_to_map, tabulate
from bayesmclr.ancestry.platforms import Neighbours, fit_without_platforms
from bayesmclr.ancestry.result import Eigenmap
from bayesmclr.ancestry.tag_snps import NoAncestry, choose_tags
from bayesmclr.arrays import Bools, Floats, Ints
from bayesmclr.cohort import VARIANT_TYPES, Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes.standardised import Standardised, frequencies
from bayesmclr.results import counted
from bayesmclr.runtime.files import PathLike

THIN_PANEL = 5000
SEPARATED = 0.6
LEAST_BASE_CALL_RATE = 0.5
"""As a share of the median call rate. People below it are projected, lest their noise make an axis."""


def eigenmap(
    cohort: Cohort,
    *,
    dims: int | None = None,
    onto: Eigenmap | PathLike | None = None,
    embedding: Embedding = "spectral",
    dimension_rule: DimensionRule = "eigengap",
    tag_method: TagMethod = "hclust",
    tag_r2: float = 0.04,
    tag_window: int = 200,
    tag_min_maf: float = 0.05,
    max_tags: int = 50_000,
    keep_long_range_ld: bool = False,
    base: BaseSample = "auto",
    base_size: int | None = None,
    outlier_sd: float | None = 6.0,
    seed: int = 0,
    threads: int | None = None,
) -> Eigenmap:
    """Map the ancestry of a cohort's probands, cases and controls.

    With standardised genotypes x at nearly independent SNPs, people are joined by edges of weight
    ``sqrt(max(x_i'x_j, 0))``. The axes are the leading non-trivial eigenvectors of ``D^-1/2 W D^-1/2``
    (Lee et al. 2010), and axis k of S is scaled by ``sqrt(lambda_k - lambda_(S+1))``. The map is fitted on
    unrelated people, and the others are projected. A broad ancestry that has structure of its own is mapped
    again by itself, which adds axes. An axis that a genotyping platform made is dropped.

    Parameters
    ----------
    dims
        The number of axes. By default `dimension_rule` chooses it. A given number means no insets.
    onto
        Project onto this map and fit none: an `Eigenmap`, its saved file, or its study folder.
    embedding
        ``spectral``, or ``pca`` for the eigenvectors of XX'.
    dimension_rule
        ``eigengap``, on the graph's eigenvalues, or ``tracy-widom``, on those of XX'.
    tag_method
        ``hclust`` keeps the most central SNP of each LD cluster, ``prune`` the first, ``none`` all.
    tag_r2, tag_window
        The largest squared correlation, net of ancestry, between tag SNPs up to this many tags apart.
    tag_min_maf, max_tags
        The least minor allele frequency of a tag SNP, and the most tags to use.
    keep_long_range_ld
        Use the MHC and the other human regions of long-range LD too. Set it for other species.
    base
        Whom to fit the map on. ``auto``: everyone up to 3,500 people, and otherwise a sample that is
        ``balanced`` over ancestries. ``all`` and ``controls`` are what they say.
    base_size
        The most people in the base. By default a tenth of a large study, from 2,500 to 6,000.
    outlier_sd
        Set aside anyone this many robust standard deviations further from the centre than the median
        person, unless someone of the other status shares their ancestry. None keeps everyone.

    Examples
    --------
    >>> import bayesmclr as bm
    >>> ancestry = eigenmap(bm.simulate(trios=50, cases=20, controls=200, variants=2000).cohort)
    >>> list(ancestry.table.columns)
    ['FID', 'IID', 'cluster', 'EV1', 'EV2']
    """
    options = Options(
        dims=dims,
        embedding=embedding,
        dimension_rule=dimension_rule,
        tag_method=tag_method,
        tag_r2=tag_r2,
        tag_window=tag_window,
        tag_min_maf=tag_min_maf,
        max_tags=max_tags,
        keep_long_range_ld=keep_long_range_ld,
        base=base,
        base_size=base_size,
        outlier_sd=outlier_sd,
        seed=seed,
        threads=threads,
    )
    people, unrelated = people_to_map(cohort)
    if not len(people):
        raise InputError(
            f"None of the {len(cohort.samples):,} people is a proband, a case or a control, so there is "
            "nobody to map. Check the affection status and the pedigree."
        )
    # SciPy has a BLAS of its own, which must be loaded to be limited. On one thread, the map is the same
    # whatever the number of cores.
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        if onto is not None:
            return _project(
                cohort, people, onto if isinstance(onto, Eigenmap) else Eigenmap.load(onto), options
            )
        try:
            return _fit(cohort, people, unrelated, options)
        except NoAncestry as why:
            count = len(people)
            tables = tabulate(
                cohort, people, np.full(count, ""), np.empty((count, 0)), np.ones(count, np.int64)
            )
            if dims == 0:
                return Eigenmap(*tables, notes=("Everyone is taken to be of one population, as asked.",))
            note = (
                f"Ancestry was not mapped: {why}. Trios need no map. Controls are then compared only within "
                "their own cohort, unless --dims 0 says that all are of one population."
            )
            return Eigenmap(*tables, notes=(note,), mapped=False)


def _require_people(count: int) -> None:
    if count < FEWEST_PEOPLE:
        raise NoAncestry(f"a map needs {FEWEST_PEOPLE} or more unrelated people, and the cohort has {count}")


def _fit(cohort: Cohort, people: Ints, unrelated: Bools, options: Options) -> Eigenmap:
    _require_people(int(unrelated.sum()))
    status = cohort.samples["status"].to_numpy()
    tags = choose_tags(cohort, people[unrelated], options)
    reasons, call_rates = set_aside_reasons(tags.snps.take_people(people), status[people], options.outlier_sd)
    placed = people[reasons == ""]
    eligible = (reasons == "") & unrelated & (call_rates >= LEAST_BASE_CALL_RATE * np.median(call_rates))
    base = choose_base(tags, people[eligible], status, options)
    base = without_relatives(cohort, base, tags, options)
    _require_people(len(base))
    genotypes = tags.snps.genotypes
    beside = cohort.genotypes.take_people(base).take_variants(tags.neighbours[1])
    basis, stayed = fit_without_platforms(
        genotypes.take_people(base),
        len(placed) - len(base),
        options,
        known=np.empty((len(tags.rows), 0)),
        neighbours=Neighbours(tags.neighbours[0], beside),
    )

    in_base = np.isin(placed, base[stayed])
    coordinates: Floats = np.empty((len(placed), basis.dims))
    clusters = np.empty(len(placed), np.int64)
    coordinates[in_base], clusters[in_base] = basis.coordinates, basis.clusters
    coordinates[~in_base], clusters[~in_base] = basis.place(
        genotypes.take_people(placed[~in_base]), np.arange(len(tags.rows)), options.threads
    )
    notes = [tags.note]
    rows = np.arange(len(tags.rows))
    insets: tuple[Inset, ...] = ()
    if options.dims is None and options.embedding == "spectral":
        insets = tuple(fit_insets(basis, rows, len(placed) - len(base), options))
    coordinates, names = place_on_insets(
        insets, coordinates, genotypes.take_people(placed), rows, options.threads
    )
    if insets:
        notes.append(
            f"The axes from EV{basis.dims + 1} on show structure within broad ancestries, which were mapped "
            f"again in {counted(len(insets), 'inset')}."
        )
    if dropped := max(fitted.platforms.shape[1] for fitted in (basis, *(inset.basis for inset in insets))):
        notes.append(
            f"It drops {counted(dropped, 'axis', 'axes')} made by a genotyping platform or batch. Ancestry "
            "would move all variants, and neighbours in LD together."
        )
    if _separates(coordinates, status[placed]):
        notes.append(
            "The map nearly separates the affected from the controls, so matching will set many aside. They "
            "differ in ancestry, or in platform in a way that cannot be told from ancestry."
        )
    if not in_base.all():
        notes.append(
            f"It was fitted on {in_base.sum():,} people, and the other {(~in_base).sum():,} were projected."
        )
    if not coordinates.shape[1] and options.dims is None:
        notes.append("No axis stands out from noise, so everyone counts as one population.")
    if len(tags.rows) < THIN_PANEL:
        notes.append(f"With fewer than {THIN_PANEL:,} tag SNPs, a map can miss structure within a continent.")
    tag_snps = cohort.variants[[*VARIANT_TYPES]].iloc[tags.rows].reset_index(drop=True)
    tables = tabulate(cohort, people, reasons, coordinates, clusters, names if insets else None)
    return Eigenmap(*tables, notes=tuple(notes), tag_snps=tag_snps, basis=basis, insets=insets)


def _separates(coordinates: Floats, status: Floats) -> bool:
    """Whether the axes explain most of the variance in status."""
    if np.isnan(status).any() or not (coordinates.shape[1] and np.ptp(status)):
        return False
    axes, centred = coordinates - coordinates.mean(axis=0), status - status.mean()
    explained = axes @ np.linalg.lstsq(axes, centred)[0]
    return bool(explained @ explained > SEPARATED * centred @ centred)


def _project(cohort: Cohort, people: Ints, onto: Eigenmap, options: Options) -> Eigenmap:
    from bayesmclr.qc.alleles import align_variants

    if (basis := onto.basis) is None:
        raise InputError(
            "Nobody can be projected onto this map, because it was not fitted to genotypes. "
            "Give a map that was made from genome-wide SNPs."
        )
    if options.dims not in (None, onto.dims):
        raise InputError(f"dims={options.dims}, but the saved map has {onto.dims}. Leave dims out.")
    genotypes = cohort.genotypes.take_people(people)
    base = basis.base(options.threads).genotypes
    alignment = align_variants(
        onto.tag_snps,
        cohort.variants,
        reference_frequency=lambda rows: frequencies(base, rows, options.threads),
        other_frequency=lambda rows: frequencies(genotypes, rows, options.threads),
    )
    shared = np.flatnonzero((alignment.rows >= 0) & cohort.well_typed[alignment.rows])
    overlap = f"{len(shared):,} of the map's {len(onto.tag_snps):,} tag SNPs"
    if len(shared) < FEWEST_SNPS:
        raise InputError(
            f"The cohort has {overlap} well typed in every source, and projection needs {FEWEST_SNPS}. "
            "Check that both use the same variant IDs or build, or fit the map on the variants that "
            "they share."
        )
    genotypes = genotypes.take_variants(alignment.rows[shared], swap=alignment.swap[shared])
    reasons, _ = set_aside_reasons(
        Standardised(genotypes, basis.values[shared], options.threads),
        cohort.samples["status"].to_numpy()[people],
        options.outlier_sd,
        basis.reach,
    )
    genotypes = genotypes.take_people(reasons == "")
    coordinates, clusters = basis.place(genotypes, shared, options.threads)
    coordinates, names = place_on_insets(onto.insets, coordinates, genotypes, shared, options.threads)
    fates = pd.Series(alignment.fate).value_counts(sort=False).drop("same")
    changes = "; ".join(f"{fate}: {count:,}" for fate, count in fates.items() if count)
    notes = [f"Everyone was projected onto a saved map, using {overlap}{f' ({changes})' if changes else ''}."]
    if alignment.two_builds:
        notes.append("The map and the cohort are on different builds, so variants were joined by ID.")
    if len(shared) < len(onto.tag_snps) / 2:
        notes.append("With under half of the tag SNPs, places on the weaker axes are noisy.")
    tables = tabulate(cohort, people, reasons, coordinates, clusters, names if onto.insets else None)
    return Eigenmap(*tables, notes=tuple(notes), tag_snps=onto.tag_snps, basis=basis, insets=onto.insets)
