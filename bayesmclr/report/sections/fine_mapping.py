"""Fine-mapping: its section, and its part of a locus's page."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from bayesmclr.finemapping import FineMap
from bayesmclr.report.blocks import Block, Cell, Facts, Section, Table, Text
from bayesmclr.report.loci import MOST_LISTED, MOST_PAGES, Locus, posterior_cell
from bayesmclr.report.pictures import WIDE, picture
from bayesmclr.report.sections.hla import hla_blocks
from bayesmclr.report.wording import allele, probability

MOST_MEMBERS_NAMED = 6


def covering(fine_maps: Sequence[FineMap], variant_id: str) -> tuple[FineMap, int] | None:
    """The first fine-mapping that covers a variant, and the number of that locus in it."""
    for fine_map in fine_maps:
        if len(numbers := fine_map.table.loc[fine_map.table["variant_id"] == variant_id, "locus"]):
            return fine_map, int(numbers.iloc[0])
    return None


def locus_blocks(fine_map: FineMap, locus: int) -> list[Block]:
    """One locus's inclusion probabilities and credible sets."""
    sets = fine_map.sets[fine_map.sets["locus"] == locus]
    if sets.empty:
        return [Text("Fine-mapping found no credible set here.")]
    return [_inclusion(fine_map, locus), _set_table(fine_map, sets)]


def fine_mapping_section(fine_map: FineMap, loci: Sequence[Locus], anchor: str) -> Section:
    """Every credible set, the plots of loci that have no page, and the HLA analyses."""
    summary = {label: fact for label, fact in fine_map.summary().items() if not label.startswith("set ")}
    blocks: list[Block] = [Facts(summary, fine_map.notes)]
    if len(fine_map.sets):
        blocks.append(_set_table(fine_map, fine_map.sets.head(MOST_LISTED)))
    paged = fine_map.table["variant_id"].isin([locus.variant_id for locus in loci if locus.anchor])
    on_pages = set(fine_map.table.loc[paged, "locus"])
    blocks += [_inclusion(fine_map, k) for k in fine_map.loci["locus"][:MOST_PAGES] if k not in on_pages]
    return Section(anchor, "Fine-mapping", [*blocks, *hla_blocks(fine_map)])


def _inclusion(fine_map: FineMap, locus: int) -> Block:
    region = fine_map.loci.set_index("locus").loc[locus, "region"]
    caption = f"Each variant's probability of being causal, in {region}."
    return picture(partial(fine_map.plot, locus=locus), caption, (WIDE[0], 2.8))


def _set_table(fine_map: FineMap, sets: pd.DataFrame) -> Table:
    members = fine_map.table.dropna(subset="credible_set").sort_values("pip", ascending=False, kind="stable")
    effects = {fit["variant_id"]: fit for fit in fine_map.effects.to_dict("records")}
    rows = []
    for found in sets.to_dict("records"):
        own = members.loc[members["credible_set"] == found["credible_set"], ["variant_id", "pip"]]
        named = [f"{name} ({probability(pip)})" for name, pip in own.head(MOST_MEMBERS_NAMED).to_numpy()]
        named += [f"and {len(own) - len(named):,} more"] * (len(own) > len(named))
        fit = effects.get(found["lead"], {})
        rows.append(
            {
                "Set": Cell(str(found["credible_set"])),
                "Variants (inclusion probability)": Cell(named[0], detail=", ".join(named[1:])),
                "Size": Cell.of(len(own), ","),
                "Coverage": Cell.of(found["coverage"], probability),
                "Purity": Cell.of(found["purity"]),
                "Allele": Cell(allele(fit["effect_allele"]) if fit else ""),
                "Relative risk": posterior_cell(fit),
            }
        )
    caption = (
        "Credible sets. Coverage is the probability that a set holds a causal variant, and purity its "
        "smallest correlation."
    )
    caption += " Relative risks are of each set's first variant, adjusted for the other sets." * bool(effects)
    return Table.of(rows, caption)
