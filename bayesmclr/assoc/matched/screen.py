"""Running the matched screen over a cohort: its options, its designs and its blocks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from bayesmclr.arrays import Array, Ints
from bayesmclr.assoc.matched.mclr import FLAGS, Columns, Mclr
from bayesmclr.assoc.matched.origin import parent_of_origin as origin_test
from bayesmclr.assoc.scan import Scan, hit_threshold
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.likelihood.adjustment import Adjustment
from bayesmclr.likelihood.covariates import with_known_covariates
from bayesmclr.likelihood.design import CASE, CONTROL, PROBAND, SIBSHIP, Coding, Design, blood_families
from bayesmclr.likelihood.kernel import as_weights, evaluate
from bayesmclr.likelihood.score import ScoreTest
from bayesmclr.results import counted
from bayesmclr.runtime.checkpoints import screen_blocks
from bayesmclr.runtime.parallel import split
from bayesmclr.strata import Strata

type GenotypeModel = Literal["multiplicative", "dominant", "recessive", "general"]

CODINGS: dict[GenotypeModel, list[Coding]] = {
    "multiplicative": ["multiplicative"],
    "dominant": ["dominant"],
    "recessive": ["recessive"],
    "general": ["multiplicative", "heterozygous"],
}
# Up to 4.6% of null variants need a saddlepoint, and so one block's fit in a tile.
BLOCK = 4864


def matched_screen(
    cohort: Cohort,
    strata: Strata,
    *,
    classical: bool,
    covariates: pd.DataFrame | None,
    condition: Sequence[str],
    genotype_model: GenotypeModel,
    pseudo_controls: Literal["complement", "all"],
    p_values: Literal["saddlepoint", "normal"],
    batch_check: bool,
    reconstruct_parents: bool,
    parent_of_origin: bool,
    threads: int | None,
) -> Scan:
    """See `screen`. With `classical`, it is the TDT: siblings count as independent and tails are normal."""
    if reconstruct_parents and (condition or genotype_model != "multiplicative"):
        raise InputError(
            "Parents are reconstructed one variant at a time, under the multiplicative model only."
        )
    strata, lacking = with_known_covariates(strata, cohort, covariates)
    conditioning = cohort.variant_positions(condition)
    notes = (
        [f"{counted(lacking, 'person', 'people')} lacked a covariate and met no match."] if lacking else []
    )
    screens: list[Mclr] = []
    jobs: list[tuple[int, Ints]] = []
    for inheritance, variants in by_inheritance(cohort, np.arange(len(cohort.variants))):
        design = Design.of(
            cohort,
            strata,
            inheritance,
            pseudo_controls=pseudo_controls,
            several_variants=bool(condition),
            reconstruct_parents=reconstruct_parents,
        )
        if classical and not reconstruct_parents:
            independent = replace(design.terms, cluster=np.zeros_like(design.terms.cluster))
            design = replace(design, terms=independent, family_terms=independent)
        pooled, family, batch = (
            [ScoreTest(design, terms, adjustment, coding, inflation) for coding in CODINGS[genotype_model]]
            for terms, inflation in (
                (design.terms, 1),
                (design.family_terms, 1),
                (design.batch_terms, design.batch_inflation),
            )
            for adjustment in [Adjustment.fit(design, covariates, conditioning, terms)]
        )
        if not jobs:
            notes += _check(design, pooled[0].adjustment, batch_check)
            notes += _check_conditioning(design, pooled[0].adjustment) if condition else []
        if not len(design.terms):
            notes.append(
                f"Nobody can be compared at the {counted(len(variants), 'variant')} on {inheritance}. "
                "Sex chromosomes need people of known, like sex, and Y and MT need controls."
            )
        guarded = p_values == "saddlepoint" and not classical
        mclr = Mclr(pooled, family, batch, guarded, batch_check, np.log(hit_threshold(len(cohort.variants))))
        jobs += [(len(screens), block) for block in split(variants, BLOCK)]
        screens.append(mclr)

    probands = cohort.positions(strata.table[strata.table["role"] == "proband"])
    if parent_of_origin and not len(probands):
        raise InputError("The parent-of-origin test needs trios, and this study has none.")

    def screen_block(job: tuple[int, Ints]) -> Columns:
        mclr, variants = screens[job[0]], job[1]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return mclr(variants) | (origin_test(cohort, probands, variants) if parent_of_origin else {})

    columns: dict[str, Array] = {}
    for (_, variants), found in zip(jobs, screen_blocks(screen_block, jobs, threads), strict=True):
        for name, values in found.items():
            if name not in columns:
                columns[name] = np.empty(len(cohort.variants), values.dtype)
            columns[name][variants] = values
    counts_alleles = genotype_model in ("multiplicative", "general") and not cohort.genotypes.has_dosages
    if not (len(probands) and counts_alleles) or condition or reconstruct_parents:
        del columns["transmitted"], columns["untransmitted"]
    if failures := int(np.count_nonzero(columns["flag"] & 1)):
        notes.append(
            f"{counted(failures, 'variant')} failed the batch check, where chance would fail "
            f"{np.isfinite(columns['batch_z']).sum() / 1000:,.1f}. "
            "Their p-values are no smaller than the trios' alone."
        )
    names = [
        ",".join(flag for bit, flag in enumerate(FLAGS) if code >> bit & 1) for code in range(2 ** len(FLAGS))
    ]
    table = Scan.tabulate(
        cohort, columns | {"flag": pd.Series(pd.array(names, dtype=str).take(columns["flag"]))}
    )
    return Scan(table, "tdt" if classical else "mclr", genotype_model, tuple(notes))


def _check(design: Design, adjustment: Adjustment | None, batch_check: bool) -> list[str]:
    """Refuse a design that can test nothing, and describe what a reader should know about any other."""
    terms, kinds = design.terms, design.kind[design.terms.rows]
    if not len(terms) and design.inheritance == "autosomal":
        raise InputError(
            "There is nobody to compare: no affected person has both parents genotyped, or a control in the "
            "same stratum. Check the pedigree columns and the affection status."
        )
    notes = []
    if terms.clusters:
        notes.append("Some affected people are related, so variances are robust by family (Huber-White).")
    if unclustered := _unclustered_relatives(design):
        notes.append(
            f"{counted(unclustered, 'person', 'people')} with a relative in the analysis count as unrelated, "
            "because their strata or families are too large for a robust variance. If they are many, "
            "p-values are too small: use smaller strata or a mixed model."
        )
    if sibships := len(np.unique(design.person[design.kind == SIBSHIP])):
        notes.append(f"{counted(sibships, 'sibship')} with a parent missing count by Knapp's reconstruction.")
    if CONTROL in kinds and not (batch_check and len(design.batch_terms)):
        why = "it was switched off" if len(design.batch_terms) else "no trio is matched to controls"
        notes.append(
            f"There is no batch check, because {why}. If controls were genotyped apart from cases, a "
            "genotyping artefact would look just like a discovery."
        )
    if adjustment and CONTROL in kinds:
        probe = np.random.default_rng(0).standard_normal((len(design.kind), 16))
        probe[np.isnan(adjustment.columns[:, 0]) | (np.isin(design.kind, [CASE, CONTROL], invert=True))] = 0
        weights = as_weights(np.repeat(adjustment.predictor[:, None], probe.shape[1], axis=1))
        kept = evaluate(terms, probe, weights).information.sum() / evaluate(terms, probe).information.sum()
        if kept < 1e-3 and PROBAND not in kinds:
            raise InputError(
                "The covariates tell cases from controls perfectly, so no variant can be tested. "
                "Remove any that stands for affection status, such as the source cohort."
            )
        if kept < 0.5:
            notes.append(
                f"The covariates predict status so well that controls keep {kept:.0%} of their weight."
            )
    return notes


def _unclustered_relatives(design: Design) -> int:
    """How many people count as independent of a relative in another set."""
    terms = design.terms
    real = (design.kind[terms.rows] <= PROBAND) & (terms.cluster[terms.member_of] == 0)
    family = blood_families(design.cohort, design.person)[terms.rows[real]]
    return int((pd.Series(terms.member_of[real]).groupby(family).transform("nunique") > 1).sum())


def _check_conditioning(design: Design, adjustment: Adjustment | None) -> list[str]:
    """Say who is lost to a conditioning variant that was not called."""
    if adjustment is None:
        return ["The conditioning variants vary in no stratum, so they change nothing."]
    rows = design.terms.rows[design.kind[design.terms.rows] <= PROBAND]
    if not (lost := int(np.isnan(adjustment.columns[rows, 0]).sum())):
        return []
    return [f"{lost:,} of {len(rows):,} people lack a call at a conditioning variant, and are left out."]
