"""The loci that a report is about, and their table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmclr.annotation.genes import Genes
from bayesmclr.annotation.regions import Region
from bayesmclr.errors import InputError
from bayesmclr.io.text import first_positions
from bayesmclr.likelihood.sources.trust import UNCHECKED
from bayesmclr.report.blocks import Cell, Section, Table, Text
from bayesmclr.report.results import Results
from bayesmclr.report.wording import (
    allele,
    distance,
    interval,
    number,
    p_value,
    place,
    probability,
    relative_risk,
)

MOST_LISTED, MOST_PAGES, MOST_CHOSEN = 500, 10, 50
FLANK = 500_000
Z_95 = 1.959964
FLAG_WORDS = {
    "batch": "shows an artefact in one source, which was not relied on",
    "pooling": "fails a test of pooling",
    "mendel_errors": "has Mendel errors that could explain the signal",
    "undertransmitted": "is a rare allele that is under-transmitted, as genotyping error would make it",
    "separation": "separates the groups completely, so that its estimate is penalised",
    "artefact": "probably has a genotyping artefact in one source",
}


def confidence_interval(row: Mapping[str, Any]) -> tuple[float, float]:
    """The 95% interval of a row's ``beta``: from the profile likelihood if it has one, and else Wald's."""
    if np.isfinite(row.get("beta_lower", np.nan)):
        return row["beta_lower"], row["beta_upper"]
    beta, reach = row.get("beta", np.nan), Z_95 * row.get("standard_error", np.nan)
    return beta - reach, beta + reach


@dataclass(frozen=True, eq=False)
class Locus:
    """A lead variant and what is known of it.

    Attributes
    ----------
    lead, fit
        Its row of the screen (or else of the cohort's variants), and of the posterior. Either may be empty.
    anchor
        Its page, or empty if it has none.
    window
        The first and last position to plot.
    genes
        The nearest ones, with their distances.
    """

    variant_id: str
    lead: Mapping[str, Any]
    fit: Mapping[str, Any]
    anchor: str
    window: tuple[int, int]
    genes: Sequence[tuple[str, int]]

    def value(self, column: str) -> float:
        """A number from the screen or the posterior, or NaN."""
        return float(self.lead.get(column, self.fit.get(column, np.nan)))

    @property
    def allele(self) -> str:
        """The allele whose effect is given."""
        return allele({**self.fit, **self.lead}["effect_allele"])

    @property
    def place(self) -> str:
        """Its chromosome and position."""
        return place(self.lead["chromosome"], self.lead["base_pair_location"]) if self.lead else ""

    @property
    def bounds(self) -> tuple[float, float]:
        """The screen's 95% interval."""
        return confidence_interval(self.lead)

    @property
    def flags(self) -> list[str]:
        """The screen's flags, and ``artefact`` if the posterior finds one probable."""
        flag = self.lead.get("flag")
        flags = flag.split(",") if isinstance(flag, str) and flag else []
        return [*flags, "artefact"] if self.value("artefact_probability") > 0.5 else flags

    @property
    def doubts(self) -> list[str]:
        """The flags, as the ends of sentences about the variant."""
        doubts = [FLAG_WORDS.get(flag, f"is flagged {flag}") for flag in self.flags]
        if self.lead.get("hit") and self.lead.get("support") == UNCHECKED:
            doubts.append("could not be checked for an artefact")
        return doubts


def find_loci(
    study: Results, variants: Sequence[str], region: str | None, genes: Genes | None
) -> list[Locus]:
    """The chosen variants and region; or else the screen's loci; or else the fitted variants."""
    known = known_variants(study)
    fits = (
        {}
        if study.posterior is None
        else study.posterior.table.set_index("variant_id", drop=False).to_dict("index")
    )
    windows: dict[str, tuple[int, int]] = {}
    if region is not None:
        best, window = _best_in_region(study, region)
        variants, windows = [best, *variants], {best: window}
    names, pages = list(dict.fromkeys(variants)), MOST_CHOSEN
    if len(names) > MOST_CHOSEN:
        raise InputError(f"{len(names):,} variants were named, and a report takes {MOST_CHOSEN}. Name fewer.")
    if not names and study.scan is not None:
        leads, pages = study.scan.loci.head(MOST_LISTED).to_dict("records"), MOST_PAGES
        names = [lead["variant_id"] for lead in leads]
        # A variant that was fitted without being a hit is the user's own candidate.
        candidates = pd.Series([*fits], dtype=str)
        if len(candidates := candidates[first_positions(candidates, study.scan.hits()["variant_id"]) < 0]):
            names, leads = [*candidates[:MOST_LISTED], *names], _rows(known, candidates[:MOST_LISTED]) + leads
    else:
        names, pages = (names, pages) if names else ([*fits][:MOST_LISTED], MOST_PAGES)
        leads = _rows(known, pd.Series(names, dtype=str))
    loci = []
    for rank, (name, lead) in enumerate(zip(names, leads, strict=True), start=1):
        if not lead and name not in fits:
            if study.cohort is not None:
                study.cohort.variant_positions([name])
            raise InputError(f"Variant {name!r} is in none of these results. Check its spelling.")
        at = lead.get("base_pair_location", 0)
        near = genes.nearest(lead["chromosome"], at, 3) if genes is not None and lead else []
        window = windows.get(name, (max(at - FLANK, 1), at + FLANK))
        loci.append(Locus(name, lead, fits.get(name, {}), f"locus-{rank}" * (rank <= pages), window, near))
    return loci


def known_variants(study: Results) -> pd.DataFrame | None:
    """The screen's table, or else the cohort's variants."""
    if study.scan is not None:
        return study.scan.table
    return None if study.cohort is None else study.cohort.variants


def _rows(table: pd.DataFrame | None, names: pd.Series) -> list[dict[str, Any]]:
    """Looks the long column up among the few names, so that it is never hashed."""
    if table is None or names.empty:
        return [{} for _ in names]
    found = table[first_positions(table["variant_id"], names) >= 0].to_dict("records")
    by_name = {row["variant_id"]: row for row in found}
    return [by_name.get(name, {}) for name in names]


def neighbours(table: pd.DataFrame, chromosome: str, window: tuple[int, int]) -> pd.DataFrame:
    """The rows of a screen in a window, indexed by their positions in the cohort."""
    at = table["base_pair_location"].to_numpy()
    rows = np.flatnonzero((at >= window[0]) & (at <= window[1]))
    near = table.iloc[rows].set_axis(rows)
    return near[near["chromosome"] == chromosome]


def _best_in_region(study: Results, region: str) -> tuple[str, tuple[int, int]]:
    stretch = Region.parse(region)
    chromosome, window = stretch.chromosome, (stretch.start, stretch.end)
    if study.scan is None:
        raise InputError("A region's page needs the screen. Pass it too.")
    strength = neighbours(study.scan.table, chromosome, window)["neg_log_10_p_value"].dropna()
    if strength.empty:
        at = study.scan.table.loc[study.scan.table["chromosome"] == chromosome, "base_pair_location"]
        held = f"variants from {at.min():,} to {at.max():,}" if len(at) else "no variant"
        raise InputError(
            f"No variant was tested in {region}: chromosome {chromosome} has {held}. "
            "Check the region and its genome build."
        )
    return study.scan.table["variant_id"].iloc[strength.idxmax()], window


def gene_words(name: str, gap: int) -> str:
    """``IL2 (12 kb)``, or the name alone from inside the gene."""
    return f"{name} ({distance(gap)})" if gap else name


def posterior_cell(fit: Mapping[str, Any], is_risk: bool = True) -> Cell:
    """A posterior effect with its interval. A failed fit has no interval, and shows no number."""
    if not fit:
        return Cell("")
    if np.isnan(fit["beta_lower"]):
        return Cell("sampling failed")
    form = relative_risk if is_risk else number
    return Cell.of(fit["beta_mean"], form, f"({interval(fit['beta_lower'], fit['beta_upper'], form)})")


def loci_section(study: Results, loci: Sequence[Locus]) -> Section:
    """The sortable table of loci."""
    effect, form = ("Relative risk", relative_risk) if study.on_strata else ("Beta", number)
    rows = [
        {
            "Lead variant": Cell(locus.variant_id, link=locus.anchor),
            "Position": Cell(locus.place),
            "Nearest gene": Cell(gene_words(*locus.genes[0]) if locus.genes else ""),
            "Allele": Cell(locus.allele),
            "Frequency": Cell.of(locus.value("effect_allele_frequency"), ".3f"),
            "p": Cell.of(-locus.value("neg_log_10_p_value"), lambda log_p: p_value(-log_p)),
            effect: Cell.of(locus.value("beta"), form),
            "Posterior": posterior_cell(locus.fit, study.on_strata),
            "P(association)": Cell.of(locus.value("association_probability"), probability),
            "Support": Cell(locus.lead.get("support", "")),
            "Hits": Cell.of(locus.value("hits"), ",.0f"),
            "Flags": Cell(", ".join(locus.flags).replace("_", " ")),
        }
        for locus in loci
    ]
    caption = (
        "Frequency and effect are those of the allele shown. A locus is a lead variant with the hits within "
        "1 Mb that are in LD with it (r² ≥ 0.1). Choosing variants by p-value exaggerates the screen's "
        "estimates."
    )
    if any(locus.fit for locus in loci):
        caption += " The posterior column is the effect to quote, with its 95% credible interval."
    blocks: list[Table | Text] = [Table.of(rows, caption, sortable=True)]
    if study.scan is not None and len(study.scan.loci) > MOST_LISTED:
        blocks.append(Text(f"These are the strongest {MOST_LISTED} of {len(study.scan.loci):,} loci."))
    if len(loci) > MOST_PAGES:
        blocks.append(Text(f"The first {MOST_PAGES} have pages below. For others, use report --variants."))
    return Section("loci", "Loci", blocks)
