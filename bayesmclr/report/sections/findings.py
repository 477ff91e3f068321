"""What the study found, in plain words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmclr.assoc.loci import REACH
from bayesmclr.assoc.scan import GENOME_WIDE, Scan, hit_threshold
from bayesmclr.bayes import MODELS
from bayesmclr.finemapping import FineMap
from bayesmclr.likelihood.sources.trust import CONTRADICTED, UNCHECKED
from bayesmclr.numerics.tails import normal_log_p
from bayesmclr.report.blocks import Section, Text
from bayesmclr.report.loci import Locus
from bayesmclr.report.results import Results
from bayesmclr.report.wording import below, distance, interval, listed, number, p_value, relative_risk, sample
from bayesmclr.results import counted

MOST_TOLD = 5


def overview(study: Results) -> str:
    """Who and what was analysed."""
    parts = [sample(study.roles)] if study.roles else []
    if study.scan is not None:
        parts.append(f"{counted(int(study.scan.table['z'].count()), 'variant')} tested")
    elif study.cohort is not None:
        parts.append(counted(len(study.cohort.variants), "variant"))
    return "; ".join(parts)


def findings_section(study: Results, loci: Sequence[Locus]) -> Section:
    """The verdict, then a sentence on each of the first loci."""
    scan = study.scan
    blocks = [Text("No screen is part of this report." if scan is None else _verdict(scan))]
    blocks += [Text(finding(study, locus), locus.variant_id, locus.anchor) for locus in loci[:MOST_TOLD]]
    if len(loci) > MOST_TOLD:
        blocks.append(Text("has the rest.", "The table of loci", "loci"))
    elif scan is not None and scan.loci.empty and scan.table["neg_log_10_p_value"].count():
        best = scan.table.loc[scan.table["neg_log_10_p_value"].idxmax()]
        blocks.append(
            Text(
                f"The smallest p-value is {p_value(best['neg_log_10_p_value'])}, at {best['variant_id']}. "
                "This does not rule out effects too small or too rare for a study of this size."
            )
        )
    if scan is not None and len(caught := contradicted(scan)):
        text = (
            f"{counted(len(caught), 'variant')} would have been a hit if every source were trusted, but "
            f"the checks point to an artefact in {listed([*caught['suspect_source'].unique()])}."
        )
        blocks.append(Text(text, "Artefacts caught.", "screen"))
    for rank, fine_map in enumerate(study.fine_maps, start=1):
        blocks.append(Text(_sets_found(fine_map), "Fine-mapping", f"fine-mapping-{rank}"))
    return Section("findings", "Findings", blocks)


def contradicted(scan: Scan) -> pd.DataFrame:
    """The rows of the variants that only the checks keep from being hits, the strongest first."""
    if "support" not in scan.table:
        return scan.table.head(0)
    rows = scan.table[scan.table["support"] == CONTRADICTED]
    rows = rows[normal_log_p(rows["uncorrected_z"].to_numpy()) < np.log(hit_threshold(len(scan.table)))]
    return rows.sort_values("uncorrected_z", key=np.abs, ascending=False)


def _sets_found(fine_map: FineMap) -> str:
    loci, sets = fine_map.loci, fine_map.sets
    where = f"of {loci['region'].iloc[0]}" if len(loci) == 1 else f"of {counted(len(loci), 'locus', 'loci')}"
    if sets.empty:
        return f"{where} found no credible set."
    leads = [
        f"{lead} alone" if size == 1 else f"{lead} with {counted(size - 1, 'other variant')}"
        for lead, size in sets[["lead", "size"]].head(MOST_TOLD).to_numpy()
    ]
    if len(sets) > MOST_TOLD:
        leads.append(f"{len(sets) - MOST_TOLD:,} more")
    return f"{where} found {counted(len(sets), 'credible set')}: {listed(leads)}."


def _verdict(scan: Scan) -> str:
    threshold, loci = hit_threshold(len(scan.table)), scan.loci
    if not scan.table["z"].count():
        return "No variant could be tested."
    if loci.empty:
        return f"No variant is associated at {below(threshold)}."
    reached = loci[loci["neg_log_10_p_value"] > -np.log10(GENOME_WIDE)]
    significant, unchecked = len(reached), int((reached.get("support", pd.Series()) == UNCHECKED).sum())
    verdict = f"{_loci(significant, 'reaches', 'reach')} genome-wide significance ({below(GENOME_WIDE)})."
    if unchecked:
        verdict = (
            f"{_loci(significant - unchecked, 'is a discovery', 'are discoveries')}: genome-wide significant "
            f"({below(GENOME_WIDE)}) and checked for artefacts. "
            f"{_loci(unchecked, 'reaches', 'reach', 'further ' if significant > unchecked else '')} that "
            "level but could not be checked, so a genotyping artefact would look the same."
        )
    if lesser := len(loci) - significant:
        subject, chance = (
            _loci(lesser, "is", "are", "further " if significant else ""),
            threshold * scan.table["z"].count(),
        )
        if threshold > hit_threshold(10**9):
            corrected = (
                f"{subject} significant after Bonferroni's correction for {len(scan.table):,} variants "
                f"({below(threshold)})."
            )
            verdict = f"{verdict} {corrected}" if significant else f"{corrected} {verdict}"
        else:
            verdict += (
                f" {subject} suggestive ({below(threshold)}), a level that "
                f"{chance:,.{2 if chance < 1 else 0}f} variants would reach by chance, on average."
            )
    gaps = loci.sort_values("base_pair_location").groupby("chromosome")["base_pair_location"].diff()
    if (gaps <= REACH).any():
        verdict += " Some of the loci lie within 1 Mb of each other, and may not be separate signals."
    if flagged := "flag" in loci and int(loci["flag"].fillna("").ne("").sum()):
        verdict += f" {counted(flagged, 'lead variant carries', 'lead variants carry')} a warning."
    return verdict


def _loci(count: int, singular: str, plural: str, adjective: str = "") -> str:
    subject = {0: "No", 1: "One"}.get(count, f"{count:,}")
    return f"{subject} {adjective}" + (f"loci {plural}" if count > 1 else f"locus {singular}")


def finding(study: Results, locus: Locus, *, placed: bool = True) -> str:
    """What is known of a variant, in words that follow its name."""
    where = [locus.place] if placed and locus.place not in ("", "unplaced") else []
    if locus.genes:
        gene, gap = locus.genes[0]
        where.append(f"{distance(gap)} from {gene}" if gap else f"in {gene}")
    strength = locus.value("neg_log_10_p_value")
    words = f"({', '.join(where)}) " if where else ""
    if np.isfinite(strength):
        words += f"has p = {p_value(strength)}."
    else:
        words += "was not screened." if study.scan is None else "could not be tested: nobody is informative."
    words += _effect(study, locus)
    if locus.doubts:
        words += f" Take care: it {listed(locus.doubts)}."
    return words


def _effect(study: Results, locus: Locus) -> str:
    fit, beta = locus.fit, locus.value("beta")
    if fit and fit["sound"] and "relative_risk" not in fit:
        bounds = f"95% credible interval {interval(fit['beta_lower'], fit['beta_upper'], number)}"
        return (
            f" Each copy of allele {locus.allele} changes the trait by {number(fit['beta_mean'])} ({bounds})."
        )
    if fit and fit["sound"]:
        risk, lower, upper = relative_risk(fit["beta_mean"]), fit["beta_lower"], fit["beta_upper"]
        bounds = f"95% credible interval {interval(lower, upper)}"
        if lower <= 0 <= upper:
            return (
                f" Its effect is uncertain, and may be none: the posterior relative risk for "
                f"{_unit(study, locus)} is {risk} ({bounds})."
            )
        return f" The relative risk for {_unit(study, locus)} is {risk} ({bounds})."
    failed = " Its posterior could not be sampled soundly." if fit else ""
    if np.isnan(beta) or study.scan is None:
        return failed
    unit = exposure(study.scan.genotype_model, f"allele {locus.allele}")
    if not study.on_strata:
        bounds = interval(*locus.bounds, number)
        return f"{failed} Beta for {unit} is {number(beta)} (95% confidence interval {bounds})."
    curse = "; selection probably exaggerates this" if locus.lead["hit"] else ""
    return (
        f"{failed} The screen puts the relative risk for {unit} at {relative_risk(beta)} "
        f"(95% confidence interval {interval(*locus.bounds)}){curse}."
    )


def _unit(study: Results, locus: Locus) -> str:
    """What the posterior's beta is the effect of."""
    assert study.posterior
    name, settings = f"allele {locus.allele}", study.posterior.settings
    if settings is None or MODELS[study.posterior.model].own_coding:
        return f"each copy of {name}"
    return exposure(settings.genotype_model, name)


def exposure(genotype_model: str, allele: str) -> str:
    """What beta is the effect of."""
    units = {"dominant": f"carrying {allele}", "recessive": f"two copies of {allele}"}
    return units.get(genotype_model, f"each copy of {allele}")
