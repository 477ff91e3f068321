"""Whatever should worry the reader."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmclr.assoc.scan import FEWEST_FOR_LAMBDA
from bayesmclr.likelihood.sources.trust import UNCHECKED
from bayesmclr.matching import Matching
from bayesmclr.matching.pool import NOT_NEEDED
from bayesmclr.qc.gaps import NOBODY_AFFECTED
from bayesmclr.report.blocks import Section, Text
from bayesmclr.report.loci import Locus
from bayesmclr.report.results import Results
from bayesmclr.report.wording import listed
from bayesmclr.results import counted

LAMBDA_TOLERANCE = 0.05
LAMBDA_ERROR = 2.33
"""The standard error of lambda, times the root of the number of independent variants."""
IMBALANCE = COSTLY_ERRORS = 0.1
LOST_PEOPLE, LOST_VARIANTS = 0.1, 0.2


def cautions_section(study: Results, loci: Sequence[Locus], *, linked: bool) -> Section | None:
    """The cautions, or None if there is none. With `linked`, each leads to its section."""
    cautions = [
        *([*_pooling(study)] or _inflation(study)),
        *_batch_check(study),
        *_ancestry(study),
        *_unsound_fits(study),
        *_unsettled_searches(study),
        *_flagged(loci),
        *_lost_people(study),
        *_lost_variants(study),
    ]
    if not cautions:
        return None
    blocks = [caution if linked else replace(caution, link="") for caution in cautions]
    return Section("cautions", "Read with care", blocks)


def _pooling(study: Results) -> Iterator[Text]:
    if study.scan is not None and study.scan.facts.get("may be pooled") == "no":
        text = (
            "Across the genome, the trios and the unrelated people differ in allele frequencies. The pooled "
            "statistics and estimates are confounded; method mclr matches people by ancestry instead."
        )
        yield Text(text, "The samples may not be pooled.", "screen")


def _inflation(study: Results) -> Iterator[Text]:
    if study.scan is None or (tested := study.scan.table["z"].count()) < FEWEST_FOR_LAMBDA:
        return
    inflation = study.scan.inflation
    if abs(inflation - 1) <= max(LAMBDA_TOLERANCE, 3 * LAMBDA_ERROR / np.sqrt(tested)):
        return
    if inflation > 1:
        text = (
            f"λ is {inflation:.2f}, where 1 is expected. Leftover ancestry, hidden relatives or genotyping "
            "differences would make the p-values too small. A highly polygenic trait, or a panel that covers "
            "one associated region, also raises λ."
        )
        yield Text(text, "The test statistics are inflated.", "screen")
    else:
        text = (
            f"λ is {inflation:.2f}, where 1 is expected. The test may be conservative and miss real effects; "
            "with few people or rare variants, λ itself is also unreliable."
        )
        yield Text(text, "The test statistics are deflated.", "screen")


def _batch_check(study: Results) -> Iterator[Text]:
    if (scan := study.scan) is None:
        return
    mixed = study.cohort is not None and study.cohort.samples["source"].nunique() > 1
    unchecked = (
        study.method
        and "batch_check" not in study.method.options
        and not study.on_strata
        and mixed
        and "control" in study.roles
    )
    if unchecked or any("no batch check" in note for note in scan.notes):
        text = (
            "If the controls were genotyped apart from the affected people, an artefact of genotyping would "
            "look just like a discovery. Inspect each hit's genotype clusters, or replicate it."
        )
        yield Text(text, "There was no batch check.", "screen")
    elif "support" in scan.table and (count := int((scan.loci["support"] == UNCHECKED).sum())):
        text = (
            "They rest on people who may have been genotyped apart, and neither trios, other controls nor "
            "neighbouring variants could rule out an artefact. Inspect their genotype clusters, or "
            "replicate them."
        )
        yield Text(text, f"{counted(count, 'locus is', 'loci are')} unchecked.", "loci")
    for error in scan.settings.source_errors or ():
        if error["inflation"] > COSTLY_ERRORS:
            text = (
                "Its allele frequencies are off across the genome, enough to raise the variance of the "
                f"statistics by {error['inflation']:.0%}. The p-values allow for that, at a cost in power."
            )
            yield Text(text, f"Genotypes from {error['source']} differ from the others.", "screen")


def _ancestry(study: Results) -> Iterator[Text]:
    if "control" not in study.roles:
        return
    if study.ancestry is not None and not study.ancestry.mapped:
        text = (
            "The variants are too few or too closely linked to show ancestry, yet unrelated controls are "
            "used. Any difference in ancestry between them and the affected people can cause false hits."
        )
        yield Text(text, "Ancestry could not be mapped.", "ancestry")
    if isinstance(study.compared, Matching) and len(balance := study.compared.balance.dropna()):
        worst = balance.loc[balance["after"].abs().idxmax()]
        if abs(worst["after"]) > IMBALANCE:
            text = (
                f"Within strata, affected people and controls still differ by {abs(worst['after']):.2f} "
                f"standard deviations on {worst['axis']}. Tighten the caliper, or adjust for residual axes."
            )
            yield Text(text, "Matching left an imbalance.", "matching")


def _unsound_fits(study: Results) -> Iterator[Text]:
    if study.posterior is not None and (failed := int((~study.posterior.table["sound"]).sum())):
        text = (
            f"For {failed:,} of {counted(len(study.posterior.table), 'variant')} the sampler failed its "
            "checks, so no interval is given. Fit them again with more draws."
        )
        yield Text(text, "Some posteriors are unsound.", "posteriors")


def _unsettled_searches(study: Results) -> Iterator[Text]:
    for number, fine_map in enumerate(study.fine_maps, start=1):
        if len(fine_map.loci) and (failed := int((~fine_map.loci["converged"]).sum())):
            text = (
                f"In {counted(failed, 'locus', 'loci')} independent searches disagreed, so the inclusion "
                "probabilities and credible sets there are unreliable."
            )
            yield Text(text, "Fine-mapping did not converge.", f"fine-mapping-{number}")


def _flagged(loci: Sequence[Locus]) -> Iterator[Text]:
    if flagged := [locus for locus in loci if locus.flags]:
        text = " ".join(f"{locus.variant_id} {listed(locus.doubts)}." for locus in flagged[:3])
        if len(flagged) > 3:
            text += f" The other {len(flagged) - 3:,} are marked too."
        yield Text(text, f"{counted(len(flagged), 'lead variant is', 'lead variants are')} flagged.", "loci")


def _lost_people(study: Results) -> Iterator[Text]:
    if study.cohort is None or (people := study.people) is None:
        return
    affected, failed = people[people["status"] == 1], study.cohort.excluded_samples
    # Spare controls never meet quality control, so they count neither as lost nor as passed.
    failed, people = (table[table["reason"] != NOT_NEEDED] for table in (failed, people))
    groups = {
        "affected people are not in the analysis": (affected.loc[affected["role"] == "excluded"], affected),
        "people failed quality control": (failed, people),
    }
    for fate, (lost, among) in groups.items():
        if len(lost) > LOST_PEOPLE * len(among):
            yield _loss(lost["reason"], len(among), fate, "Those who remain may not be typical.")


def _lost_variants(study: Results) -> Iterator[Text]:
    if study.cohort is not None:
        reasons = study.cohort.excluded_variants["reason"]
        reasons = reasons[~reasons.isin(["rare", NOBODY_AFFECTED])]
        if len(reasons) > LOST_VARIANTS * (among := len(reasons) + len(study.cohort.variants)):
            yield _loss(reasons, among, "variants were left out, rare ones aside", "Effects there go unseen.")


def _loss(reasons: pd.Series, among: int, fate: str, consequence: str) -> Text:
    counts = reasons.value_counts()
    text = f"The commonest reason is “{counts.index[0]}” ({counts.iloc[0]:,}). {consequence}"
    return Text(text, f"{len(reasons):,} of {among:,} {fate}.", "flow")
