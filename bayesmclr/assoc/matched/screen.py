"""Running the matched screen over a cohort: its options, its designs and its blocks."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bayesmclr.arrays import Ints
from bayesmclr.assoc.matched.mclr import FLAGS, Columns, Mclr
from bayesmclr.assoc.matched.origin import parent_of_origin as origin_test
from bayesmclr.assoc.scan import Scan, hit_threshold
from bayesmclr.assoc.variant_loop import Test, scan_blocks
from bayesmclr.chromosomes import by_inheritance
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.likelihood.adjustment import Adjustment
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.contrasts import Contrasts
from bayesmclr.likelihood.design import CONTROL, PROBAND, SIBSHIP, Design, blood_families
from bayesmclr.likelihood.kernel import as_weights, evaluate
from bayesmclr.likelihood.settings import CODINGS, AnalysisSettings
from bayesmclr.likelihood.sources.trust import SUPPORT, UNCHECKED
from bayesmclr.results import counted
from bayesmclr.runtime.parallel import split

# Up to 4.6% of null variants need a saddlepoint, and so one block's fit in a tile.
BLOCK = 4864


def matched_screen(
    analysis: Analysis,
    *,
    p_values: str = "saddlepoint",
    parent_of_origin: bool = False,
    threads: int | None = None,
) -> Scan:
    """See `screen`. On trios alone it is the classical TDT, with independent siblings and normal tails."""
    analysis = analysis.learned(threads)
    cohort, settings, notes = analysis.cohort, analysis.settings, analysis.notes
    classical = settings.trios_only
    probands = cohort.positions(analysis.strata.table.query("role == 'proband'"))
    if parent_of_origin and not len(probands):
        raise InputError("The parent-of-origin test needs trios, and this study has none.")

    jobs: list[tuple[Test, Ints]] = []
    suspects: list[tuple[Ints, list[str]]] = []
    for inheritance, variants in by_inheritance(cohort, np.arange(len(cohort.variants))):
        contrasts = analysis.screened(inheritance)
        if not jobs:
            notes += _describe(contrasts)
        if not len(contrasts.design.terms):
            notes.append(
                f"Nobody can be compared at the {counted(len(variants), 'variant')} on {inheritance}. "
                "Sex chromosomes need people of known, like sex, and Y and MT need controls."
            )
        exact_tails = p_values == "saddlepoint"
        test: Test = Mclr(contrasts.fitted(), exact_tails, np.log(hit_threshold(len(cohort.variants))))
        if parent_of_origin:
            test = partial(_with_origin, test, cohort, probands)
        suspects.append((variants, [source.name for source in contrasts.layouts[0].sources]))
        jobs += [(test, block) for block in split(variants, BLOCK)]
    columns = scan_blocks(jobs, len(cohort.variants), threads)

    counts_alleles = (
        CODINGS[settings.genotype_model][0] == "multiplicative" and not cohort.genotypes.has_dosages
    )
    if not (len(probands) and counts_alleles) or settings.condition or settings.reconstruct_parents:
        del columns["transmitted"], columns["untransmitted"]
    if not cohort.genotypes.has_dosages or not suspects[0][1]:
        del columns["info"]
    table = Scan.tabulate(cohort, columns | _in_words(columns, suspects))
    notes += _describe_errors(table, settings)
    return Scan(table, "tdt" if classical else "mclr", notes=tuple(notes), settings=settings)


def _in_words(columns: Columns, suspects: list[tuple[Ints, list[str]]]) -> dict[str, pd.Series]:
    """The columns that blocks hold as codes. Each kind of chromosome numbers its own sources."""
    flags = [
        ",".join(flag for bit, flag in enumerate(FLAGS) if code >> bit & 1) for code in range(2 ** len(FLAGS))
    ]
    names, suspect = list[str](), columns["suspect_source"]
    for variants, sources in suspects:
        suspect[variants] += len(names)
        names += ["", *sources]
    words = {"flag": flags, "support": SUPPORT, "suspect_source": names}
    return {
        name: pd.Series(pd.array(labels, dtype=str).take(columns[name])) for name, labels in words.items()
    }


def _describe_errors(table: pd.DataFrame, settings: AnalysisSettings) -> Iterator[str]:
    for error in settings.source_errors or ():
        yield (
            f"Allele frequencies in {error['source']} are slightly off across the genome. Allowing for that "
            f"undid a rise of {error['inflation']:.0%} in the variance of the statistics."
        )
    for source, count in table.loc[table["suspect_source"] != "", "suspect_source"].value_counts().items():
        yield f"At {counted(count, 'variant')}, {source} showed signs of an artefact and was not relied on."
    if unchecked := int((table["hit"] & (table["support"] == UNCHECKED)).sum()):
        yield (
            f"{counted(unchecked, 'hit is', 'hits are')} unchecked: an artefact of genotyping would look "
            "the same. Trios, a second set of controls or denser markers would tell."
        )


def _with_origin(test: Test, cohort: Cohort, probands: Ints, variants: Ints) -> Columns:
    return test(variants) | origin_test(cohort, probands, variants)


def _describe(contrasts: Contrasts) -> list[str]:
    """Refuse a design that can test nothing, and describe what a reader should know about any other."""
    design, adjustment = contrasts.design, contrasts.pooled[0].adjustment
    if design.inheritance == "autosomal":
        design.require_comparison()
    notes = []
    if design.terms.clusters:
        notes.append("Some affected people are related, so variances are robust by family (Huber-White).")
    if contrasts.settings.trios_only and not design.terms.clusters and _unclustered_relatives(design):
        notes.append(
            "The classical test takes affected siblings as independent. Method mclr allows for them."
        )
    elif unclustered := _unclustered_relatives(design):
        notes.append(
            f"{counted(unclustered, 'person', 'people')} with a relative in the analysis count as unrelated, "
            "because their strata or families are too large for a robust variance. If they are many, "
            "p-values are too small: use smaller strata or a mixed model."
        )
    if sibships := len(np.unique(design.person[design.kind == SIBSHIP])):
        notes.append(f"{counted(sibships, 'sibship')} with a parent missing count by Knapp's reconstruction.")
    if contrasts.layouts[0].sources and not contrasts.settings.batch_check:
        notes.append(
            "There is no batch check, because it was switched off. If controls were genotyped apart from "
            "cases, a genotyping artefact would look just like a discovery."
        )
    if adjustment and design.compares(CONTROL):
        notes += _check_covariates(design, adjustment)
    if contrasts.settings.condition:
        notes += _check_conditioning(design, adjustment)
    return notes


def _check_covariates(design: Design, adjustment: Adjustment) -> Iterator[str]:
    """Say what the covariates cost, from the information that they leave about random genotypes."""
    probe = np.random.default_rng(0).standard_normal((len(design.kind), 16))
    probe[np.isnan(adjustment.columns[:, 0]) | ~design.is_unrelated] = 0
    weights = as_weights(np.repeat(adjustment.predictor[:, None], probe.shape[1], axis=1))
    kept = (
        evaluate(design.terms, probe, weights).information.sum()
        / evaluate(design.terms, probe).information.sum()
    )
    if kept < 1e-3 and not design.compares(PROBAND):
        raise InputError(
            "The covariates tell cases from controls perfectly, so no variant can be tested. "
            "Remove any that stands for affection status, such as the source cohort, or use fewer."
        )
    if kept < 0.5:
        yield f"The covariates predict status so well that controls keep {kept:.0%} of their weight."
    if adjustment.overfit > 1:
        yield (
            f"With {counted(adjustment.columns.shape[1], 'column')} to adjust for, some noise is fitted too. "
            f"Statistics and effects were divided by {adjustment.overfit:.2f} to allow for that."
        )


def _unclustered_relatives(design: Design) -> int:
    """How many people count as independent of a relative in another set."""
    terms = design.terms
    real = design.is_person[terms.rows] & (terms.cluster[terms.member_of] == 0)
    family = blood_families(design.cohort, design.person)[terms.rows[real]]
    return int((pd.Series(terms.member_of[real]).groupby(family).transform("nunique") > 1).sum())


def _check_conditioning(design: Design, adjustment: Adjustment | None) -> list[str]:
    """Say who is lost to a conditioning variant that was not called."""
    if adjustment is None:
        return ["The conditioning variants vary in no stratum, so they change nothing."]
    rows = design.terms.rows[design.is_person[design.terms.rows]]
    if not (lost := int(np.isnan(adjustment.columns[rows, 0]).sum())):
        return []
    return [f"{lost:,} of {len(rows):,} people lack a call at a conditioning variant, and are left out."]
