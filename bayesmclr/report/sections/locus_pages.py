"""A page for each candidate locus."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from bayesmclr.annotation.genes import Genes
from bayesmclr.finemapping import FineMap
from bayesmclr.genotypes.linkage import r2_with
from bayesmclr.likelihood.sources.trust import CHECKED, CONTRADICTED, UNCHECKED
from bayesmclr.report import evidence
from bayesmclr.report.blocks import Block, Columns, Estimate, Facts, Forest, Section, Text
from bayesmclr.report.loci import Locus, gene_words, neighbours
from bayesmclr.report.pictures import WIDE, picture
from bayesmclr.report.results import Results
from bayesmclr.report.sections.findings import exposure, finding
from bayesmclr.report.sections.fine_mapping import covering, locus_blocks
from bayesmclr.report.wording import allele, number, probability

_SUPPORT = {
    CHECKED: "checked: no source's error can explain it",
    UNCHECKED: "unchecked: no check could show an artefact of this size",
    CONTRADICTED: "contradicted: the checks point to an artefact",
}
MOST_LINKED = 5000
"""LD is shown for this many of a window's strongest variants. The rest are drawn as unlinked."""


def locus_pages(study: Results, loci: Sequence[Locus], genes: Genes | None) -> list[Section]:
    """The pages of those `loci` that have an anchor."""
    loci = [locus for locus in loci if locus.anchor]
    designs = evidence.by_design(study, loci)
    pages: list[Section] = []
    shown_at: dict[tuple[FineMap, int], Locus] = {}
    for locus in loci:
        mapped = covering(study.fine_maps, locus.variant_id)
        panels = [
            *_posterior(study, locus),
            *_estimates(study, locus, designs.get(locus.variant_id, [])),
            Facts(_checks(study, locus)),
            *_sensitivity(study, locus),
        ]
        blocks = [
            Text(finding(study, locus, placed=False), locus.variant_id),
            Columns(panels),
            *_regional(study, locus, genes, mapped[0] if mapped else None),
        ]
        if mapped and (first := shown_at.setdefault(mapped, locus)) is not locus:
            blocks.append(
                Text(
                    f"of this region are on the page of {first.variant_id}.",
                    "The credible sets",
                    first.anchor,
                )
            )
        elif mapped:
            blocks += locus_blocks(*mapped)
        pages.append(Section(locus.anchor, locus.variant_id, blocks, locus.place))
    return pages


def _posterior(study: Results, locus: Locus) -> list[Block]:
    if study.posterior is None or not locus.fit:
        return []
    caption = "The posterior beside its prior. The shaded part is the 95% credible interval."
    caption = (
        caption if locus.fit["sound"] else "These draws failed the sampler's checks. Do not rely on them."
    )
    return [picture(partial(study.posterior.plot_variant, locus.variant_id), caption, (5.0, 3.0))]


def _estimates(study: Results, locus: Locus, designs: list[Estimate]) -> list[Block]:
    estimates, caption = [*designs], "With 95% intervals. The vertical line is no effect."
    if designs:
        caption += (
            " The trios' estimate needs no controls. The unrelated one sets probands and cases against "
            "controls, ignoring parents; the two share the probands. The first three "
            "take every source on trust."
        )
    beta = locus.value("beta")
    repeats = any(one.label == "Combined" and abs(one.beta - beta) < 0.005 for one in designs)
    if study.scan is not None and np.isfinite(beta) and not repeats:
        detail = f"{study.scan.method}, {exposure(study.scan.genotype_model, 'the allele')}"
        estimates.append(Estimate("Screen", beta, *locus.bounds, detail))
    if not study.on_strata:
        return [Forest("Beta", estimates, caption, number)] if estimates else []
    if study.posterior is not None and locus.fit and locus.fit["sound"]:
        for name in (
            column.removesuffix("_mean") for column in locus.fit if re.fullmatch("beta.*_mean", column)
        ):
            mean, lower, upper = (locus.fit[f"{name}_{part}"] for part in ("mean", "lower", "upper"))
            detail = name.removeprefix("beta_").replace("_", " ", 1)
            detail = f"{study.posterior.model} model" if name == "beta" else detail
            estimates += [Estimate("Posterior", mean, lower, upper, detail)] * bool(np.isfinite(mean))
    if not designs and {"proband", "control"} <= study.roles.keys() and study.genotyped is None:
        caption += (
            " Estimates from the trios and the controls apart need the genotypes, which are not at hand."
        )
    return [Forest("Relative risk", estimates, caption)] if estimates else []


def _sensitivity(study: Results, locus: Locus) -> list[Block]:
    if study.sensitivity is not None:
        refits = study.sensitivity.table.query("sound")
        refits = refits[refits["variant_id"] == locus.variant_id].sort_values("factor")
        if len(refits):
            rows = refits[["factor", "beta_mean", "beta_lower", "beta_upper"]].to_numpy()
            estimates = [Estimate(f"Scales times {factor:g}", *summary) for factor, *summary in rows]
            caption = "Prior sensitivity: the relative risk, refitted with narrower and wider priors."
            return [Forest("Under other priors", estimates, caption)]
    beta, error = locus.value("beta"), locus.value("standard_error")
    if not (study.on_strata and np.isfinite(beta) and 0 < error < np.inf):
        return []
    caption = (
        "Prior sensitivity: the relative risk under normal priors on its logarithm, from sceptical to wide. "
        "It takes the screen's estimate as normal, and allows for no artefact."
    )
    return [Forest("Under other priors", evidence.by_prior(beta, error), caption)]


def _checks(study: Results, locus: Locus) -> dict[str, str]:
    value, facts = locus.value, {}
    if locus.lead:
        facts["alleles"] = f"{locus.allele} (effect), {allele(locus.lead['other_allele'])}"
    if np.isfinite(frequency := value("effect_allele_frequency")):
        facts["frequency"] = f"{frequency:.3f}"
    if locus.genes:
        facts["nearest genes"] = ", ".join(gene_words(*gene) for gene in locus.genes)
    if np.isfinite(value("transmitted")):
        facts["transmissions"] = (
            f"{value('transmitted'):,.0f} transmitted, {value('untransmitted'):,.0f} untransmitted "
            "(effect alleles of heterozygous parents)"
        )
    if support := locus.lead.get("support"):
        facts["support"] = _SUPPORT[support]
    if suspect := locus.lead.get("suspect_source"):
        facts["suspect source"] = suspect
    if np.isfinite(batch := value("batch_z")):
        facts["controls against people of like status"] = f"z = {number(batch)}"
    if np.isfinite(quality := value("info")):
        facts["imputation quality"] = f"{quality:.2f} in the worst source"
    for label, column in (("association", "association_probability"), ("artefact", "artefact_probability")):
        if np.isfinite(value(column)) and locus.fit["sound"]:
            facts[f"P({label})"] = probability(value(column))
    if study.posterior is not None and locus.fit:
        statistics = study.posterior.idata.get("sample_stats")
        diverged = "" if statistics is None else f", {int(statistics['diverging'].sum()):,} divergences"
        facts["sampler"] = (
            f"{'sound' if locus.fit['sound'] else 'FAILED'}: R-hat {value('r_hat'):.3f}, "
            f"{value('ess_bulk'):,.0f} effective draws{diverged}"
        )
    elif study.on_strata:
        facts["posterior"] = "not fitted; name this variant to the posterior command"
    return facts


def _regional(study: Results, locus: Locus, genes: Genes | None, fine_map: FineMap | None) -> list[Block]:
    if study.scan is None or locus.place in ("", "unplaced"):
        return []
    from bayesmclr.plots.locus import locus_plot

    chromosome, window = locus.lead["chromosome"], locus.window
    near = neighbours(study.scan.table, chromosome, window).dropna(subset="neg_log_10_p_value")
    lead = near.index[near["variant_id"] == locus.variant_id]
    if lead.empty or (len(near) == 1 and genes is None):
        return []
    caption = "The screen around the lead variant."
    if (cohort := study.genotyped) is not None:
        strongest = near["neg_log_10_p_value"].nlargest(MOST_LINKED).index.sort_values().to_numpy()
        r2 = pd.Series(r2_with(cohort.genotypes, lead[0], strongest), strongest)
        near["r2"] = r2.reindex(near.index, fill_value=0)
        caption += " Colours give LD with it in this study."
    if fine_map is not None:
        near["credible"] = near["variant_id"].isin(fine_map.table.dropna(subset="credible_set")["variant_id"])
    at = near["base_pair_location"]
    if len(near) > 20:
        window = (at.min(), at.max())
    track = None if genes is None else genes.within(chromosome, *window)
    caption += " Genes are drawn as far as there is room." * (track is not None and len(track) > 0)
    spots = (at.to_numpy() / 1e6, near["neg_log_10_p_value"].to_numpy(), near)
    return [
        picture(partial(locus_plot, near, locus.variant_id, window, track), caption, WIDE, lambda _: spots)
    ]
