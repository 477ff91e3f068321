"""The sections on people and variants, ancestry, matching and the screen."""

import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmclr.ancestry import Eigenmap
from bayesmclr.assoc import Comparison, Scan
from bayesmclr.assoc.scan import FEWEST_FOR_LAMBDA
from bayesmclr.bayes import Posterior
from bayesmclr.cohort import Cohort
from bayesmclr.matching import Matching
from bayesmclr.matching.pool import NOT_NEEDED
from bayesmclr.report.blocks import Block, Cell, Columns, Facts, Section, Table
from bayesmclr.report.loci import posterior_cell
from bayesmclr.report.pictures import WIDE, Spots, picture
from bayesmclr.report.sections.findings import contradicted
from bayesmclr.report.wording import allele, number, probability
from bayesmclr.results import Result, notes_of
from bayesmclr.strata import Strata

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEPT_AS = {
    "proband": "Probands of trios",
    "parent": "Parents",
    "case": "Cases",
    "control": "Controls",
    "measured": "With a measured trait",
    "spare": "Spare controls",
    "excluded": "Left out",
}


def facts(result: Result) -> Facts:
    """A result's summary, with its notes if it has any."""
    return Facts(result.summary(), notes_of(result))


def flow_section(cohort: Cohort, people: pd.DataFrame) -> Section:
    """Who and what was kept, and why the rest was not."""
    roles = people["role"].mask(people["reason"] == NOT_NEEDED, "spare")
    by_role = {title: people.loc[roles == role, "reason"] for role, title in _KEPT_AS.items()}
    kept = cohort.variants.get("reason", pd.Series("", cohort.variants.index, str))
    by_status = {"Kept": kept, "Left out": cohort.excluded_variants["reason"]}
    tables = [_flow("People", by_role), _flow("Variants", by_status)]
    return Section("flow", "People and variants", [Columns(tables), Facts({}, cohort.notes)])


def _flow(noun: str, reasons: dict[str, pd.Series]) -> Table:
    total = sum(map(len, reasons.values()))

    def row(title: Cell, count: int) -> dict[str, Cell]:
        share = count / max(total, 1)
        percent = "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
        return {noun: title, "Number": Cell(f"{count:,}", count), "Share": Cell(percent, share)}

    rows = [row(Cell("Read"), total)]
    for title, given in reasons.items():
        if len(given):
            rows.append(row(Cell(title), len(given)))
        counts = given.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        rows += [row(Cell("", detail=reason), count) for reason, count in counts.items() if reason]
    return Table.of(rows)


def ancestry_section(ancestry: Eigenmap, cohort: Cohort | None) -> Section:
    """The eigenmap and its eigenvalues."""
    pictures = []
    if ancestry.dims:
        pictures.append(picture(ancestry.plot, "People on the leading axes of ancestry, by cluster."))
    if ancestry.dims and cohort is not None and cohort.samples["source"].nunique() > 1:
        by_source = partial(ancestry.plot, colour_by=cohort, column="source")
        pictures.append(picture(by_source, "The same by source. Sources must overlap to be compared."))
    if len(ancestry.eigenvalues):
        pictures.append(picture(ancestry.plot_scree, "Eigenvalues. Those clear of the rest become axes."))
    return Section("ancestry", "Ancestry", [facts(ancestry), Columns(pictures)])


def matching_section(strata: Strata, ancestry: Eigenmap | None) -> Section:
    """The strata on the eigenmap, and their balance."""
    if not (strata.table["role"] == "control").any():
        note = "No control is used. Each proband is compared with the alleles that were not transmitted."
        return Section("matching", "Strata", [Facts(strata.summary(), [note])])
    matching = strata if isinstance(strata, Matching) else Matching.describe(strata, ancestry)
    plots = {matching.plot_shapes: "How many strata have each ratio of affected people to controls."}
    if "EV1" in matching.places:
        plots = {
            matching.plot: "Each line joins an affected person to a control of the same stratum.",
            matching.plot_balance: "The difference in ancestry between affected people and controls, "
            "before matching and within strata. After matching it should be near zero.",
        }
    pictures = [picture(plot, caption, (5.0, 4.0)) for plot, caption in plots.items()]
    return Section("matching", "Matching", [facts(matching), Columns(pictures)])


def screen_section(scan: Scan) -> Section:
    """The Manhattan and Q-Q plots, and lambda by allele frequency."""
    manhattan = picture(
        scan.plot,
        "Every variant's p-value. Hits are orange-red and lie above the dotted line; the dashed line is "
        "genome-wide significance.",
        WIDE,
        partial(_along_genome, scan.table),
    )
    calibration: list[Block] = [
        picture(
            scan.plot_qq,
            "Observed against expected p-values. Without association, points keep to the grey band.",
            spots=partial(_by_rank, scan.table),
        )
    ]
    if scan.table["z"].count() >= FEWEST_FOR_LAMBDA:
        caption = "Inflation by frequency; 1 means none. For rare variants the mean is the better guide."
        calibration.append(_inflation_table("Minor allele frequency", scan.inflation_by_frequency(), caption))
    blocks: list[Block] = [facts(scan), manhattan, Columns(calibration)]
    if "info" in scan.table and scan.table["z"].count() >= FEWEST_FOR_LAMBDA:
        caption = "Inflation by the imputation quality of the worst source, after allowing for its errors."
        blocks.append(_inflation_table("Imputation quality", scan.inflation_by_quality(), caption))
    if len(caught := contradicted(scan)):
        blocks.append(_artefacts_table(caught))
    return Section("screen", "Screen", blocks)


def _inflation_table(heading: str, bands: pd.DataFrame, caption: str) -> Table:
    rows = [
        {
            heading: Cell(band),
            "Variants": Cell(f"{count:,}", count),
            "λ, median": Cell(number(median, ".3f"), median),
            "λ, mean": Cell(number(mean, ".3f"), mean),
        }
        for band, count, median, mean in bands.to_numpy().tolist()
    ]
    return Table.of(rows, caption)


def _artefacts_table(caught: pd.DataFrame, most: int = 10) -> Table:
    rows = [
        {
            "Contradicted variant": Cell(row["variant_id"]),
            "Suspect source": Cell(row["suspect_source"]),
            "z, trusting it": Cell.of(row["uncorrected_z"], ".1f"),
            "z, without it": Cell.of(row["z"], ".1f"),
            "z, trios alone": Cell.of(row["family_z"], ".1f"),
        }
        for row in caught.head(most).to_dict("records")
    ]
    caption = "Variants that would have been hits, but for the checks."
    if len(caught) > most:
        caption += f" These are the strongest {most} of {len(caught):,}; screen.tsv has them all."
    return Table.of(rows, caption)


def _along_genome(table: pd.DataFrame, ax: "Axes") -> Spots:
    from bayesmclr.plots.screen import lay_out_genome

    return lay_out_genome(table, ax)[0], table["neg_log_10_p_value"].to_numpy(), table


def _by_rank(table: pd.DataFrame, ax: "Axes") -> Spots:
    """The top 300. Beyond them the points form a line."""
    best = table["neg_log_10_p_value"].nlargest(300).dropna()
    expected = -np.log10(np.arange(1, len(best) + 1) / (table["neg_log_10_p_value"].count() + 1))
    return expected, best.to_numpy(), table.loc[best.index]


def posterior_section(posterior: Posterior, anchors: Mapping[str, str]) -> Section:
    """Every fitted variant. `anchors` are the pages of those that have one."""
    blocks: list[Block] = [facts(posterior)]
    if shown := min(len(posterior.table), 40):
        caption = "Posterior means and 95% credible intervals."
        caption += f" The table has all {len(posterior.table):,}." * (len(posterior.table) > shown)
        rows = [
            {
                "Variant": Cell(fit["variant_id"], link=anchors.get(fit["variant_id"], "")),
                "Allele": Cell(allele(fit["effect_allele"])),
                "Relative risk" if "relative_risk" in fit else "Beta": posterior_cell(
                    fit, "relative_risk" in fit
                ),
                "P(association)": Cell.of(fit.get("association_probability", np.nan), probability),
                "log₁₀ Bayes factor": Cell.of(fit.get("log_10_bayes_factor", np.nan), ".1f"),
                "P(artefact)": Cell.of(fit.get("artefact_probability", np.nan), probability),
                "R-hat": Cell.of(fit["r_hat"], ".3f"),
                "Effective draws": Cell.of(fit["ess_bulk"], ",.0f"),
            }
            for fit in posterior.table.to_dict("records")
        ]
        blocks += [
            picture(posterior.plot, caption, (7.0, 1.4 + 0.22 * max(shown, 3))),
            Table.of(rows, sortable=True),
        ]
    return Section("posteriors", "Posteriors", blocks)


def comparison_section(comparison: Comparison) -> Section:
    """Several methods' Q-Q plots and best variants."""
    methods = len(comparison.methods)
    rows = -(-methods // 5)
    panels = (0.4 + 2.6 * -(-methods // rows), 2.6 * rows)
    grid = (2.6 + 0.55 * methods, 1.6 + 0.25 * len(comparison.top_hits()))
    pictures = [
        picture(comparison.plot, "Each method's Q-Q plot, on one scale.", panels),
        picture(
            comparison.plot_hits, "Every method's -log₁₀ p at the variants that any ranks highest.", grid
        ),
    ]
    table = Table.of(
        [{"Method": Cell(name), "Outcome": Cell(fact)} for name, fact in comparison.summary().items()]
    )
    return Section("comparison", "Methods compared", [table, Facts({}, comparison.notes), *pictures])


def other_section(result: Result, anchor: str) -> Section:
    """Any other result: its summary, notes and plot."""
    title = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(result).__name__).capitalize()
    plots = [picture(result.plot, "", (6.0, 3.6))] if hasattr(result, "plot") else []
    return Section(anchor, title, [facts(result), *plots])
