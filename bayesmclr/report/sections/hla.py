"""The HLA analyses of a fine-mapping: alleles, residues, forward selection and haplotypes."""

import numpy as np
import pandas as pd

from bayesmclr.finemapping import FineMap
from bayesmclr.report.blocks import Block, Cell, Columns, Table
from bayesmclr.report.loci import confidence_interval
from bayesmclr.report.pictures import picture
from bayesmclr.report.wording import interval, p_value, relative_risk


def hla_blocks(fine_map: FineMap) -> list[Block]:
    """The plots and tables of whichever analyses the data allowed."""
    pictures: list[Block] = []
    if fine_map.hla_alleles is not None and len(fine_map.hla_alleles):
        caption = "The alleles of the HLA gene with the most evidence."
        pictures.append(picture(fine_map.plot_alleles, caption, (5.0, 5.5)))
    if fine_map.hla_omnibus is not None and fine_map.hla_omnibus["position"].count():
        pictures.append(picture(fine_map.plot_residues, "The evidence at each amino-acid position."))
    blocks: list[Block] = [Columns(pictures)]
    if fine_map.hla_stepwise is not None:
        blocks.append(_steps(fine_map.hla_stepwise))
    if fine_map.hla_haplotypes is not None:
        blocks.append(_haplotypes(fine_map.hla_haplotypes))
    return blocks


def _steps(steps: pd.DataFrame) -> Table:
    rows = []
    for step in steps.to_dict("records"):
        ties = step["equivalent"].replace(",", ", ")
        rows.append(
            {
                "Among": Cell(f"{step['unit']}s" if step["step"] == 1 else ""),
                "Step": Cell.of(step["step"], "d"),
                "Best": Cell(step["name"], detail=ties and f"tied with {ties}"),
                "df": Cell.of(step["df"], "d"),
                "p": Cell.of(step["neg_log_10_p_value"], p_value),
                "Selected": Cell("yes" if step["selected"] else "no"),
            }
        )
    caption = (
        "Forward selection. Each step is tested given the earlier steps of its kind, and is selected if it "
        "passes Bonferroni's correction."
    )
    return Table.of(rows, caption)


def _haplotypes(haplotypes: pd.DataFrame) -> Table:
    rows = [
        {
            "Haplotype": Cell(row["haplotype"]),
            "In affected": Cell.of(row["frequency_affected"], ".3f"),
            "In unaffected": Cell.of(row["frequency_unaffected"], ".3f"),
            "Relative risk": Cell("reference", 0.0)
            if np.isnan(row["standard_error"])
            else Cell.of(row["beta"], relative_risk, f"({interval(*confidence_interval(row))})"),
        }
        for row in haplotypes.to_dict("records")
    ]
    caption = (
        "Haplotypes' frequencies, and their joint effects against the commonest, with 95% intervals. The "
        "unaffected include the trios' untransmitted haplotypes."
    )
    return Table.of(rows, caption, sortable=True)
