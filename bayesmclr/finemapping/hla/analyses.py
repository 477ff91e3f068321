"""The tables that HLA studies report, from a region whose markers count presence."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats
from bayesmclr.assoc.matched.screen import matched_screen
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.finemapping.hla.genotypes import Gene, Rows, calls
from bayesmclr.finemapping.hla.haplotypes import haplotype_counts
from bayesmclr.finemapping.hla.hierarchy import hierarchical_effects
from bayesmclr.finemapping.hla.names import describe_markers
from bayesmclr.finemapping.hla.regression import FEWEST_COPIES, Baseline, Test, contrasts
from bayesmclr.finemapping.hla.stepwise import Unit, stepwise
from bayesmclr.finemapping.locus import Job
from bayesmclr.likelihood.analysis import Analysis
from bayesmclr.likelihood.complete import ComparedRows
from bayesmclr.results import counted

COMMON = 0.05
"""The frequency from which an allele's pairs are tested."""
type Row = dict[str, object]


def analyse(
    analysis: Analysis, job: Job, fields: int, haplotype_genes: Sequence[str] | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The ``hla_`` tables of `FineMap` that the markers allow, and notes."""
    cohort = analysis.cohort
    facts = describe_markers(cohort.variants)
    if not (names := sorted(facts.loc[facts["gene"].notna() & ~facts["malformed"], "gene"].unique())):
        return {}, []
    rows = Rows(ComparedRows.of(analysis))
    baseline = Baseline(rows.comparison)
    genes = [Gene.of(name, cohort, facts, fields, rows) for name in names]
    typed = [gene for gene in genes if len(gene.alleles) > 1]
    omnibus, units = _omnibus(genes, rows, baseline)
    haplotypes, overall, notes = _haplotypes(typed, haplotype_genes, cohort, facts, rows, baseline)
    steps = [
        {"unit": kind} | step
        for kind, of_kind in units.items()
        for step in stepwise(baseline, of_kind, job.prior.max_signals)
    ]
    lists = {
        "hla_omnibus": omnibus + overall,
        "hla_stepwise": steps,
        "hla_haplotypes": haplotypes,
        "hla_pairs": [row for gene in typed for row in _pairs(gene, rows, baseline)],
    }
    tables = {name: pd.DataFrame(found) for name, found in lists.items() if found}
    if "hla_omnibus" in tables:
        tables["hla_omnibus"] = tables["hla_omnibus"].astype({"position": "Int64"})
    if typed:
        parts = [_alleles(gene, analysis, job, rows, baseline) for gene in typed]
        tables["hla_alleles"] = pd.concat(parts, ignore_index=True)
    if (model := analysis.settings.genotype_model) != "multiplicative":
        notes.append(
            f"Each HLA allele alone is tested under the {model} model. The joint tests count copies."
        )
    return tables, [note for gene in genes for note in _notes(gene)] + notes


def _omnibus(genes: list[Gene], rows: Rows, baseline: Baseline) -> tuple[list[Row], dict[str, list[Unit]]]:
    """A test of each gene and position, and the units of the stepwise analyses."""
    table, known = list[Row](), dict[bytes, Test]()
    units: dict[str, list[Unit]] = {"gene": [], "position": [], "allele": []}
    for gene in genes:
        whole = list[str](), gene.values, gene.failed
        for position, (letters, values, failed) in [(None, whole), *gene.positions.items()]:
            columns, kind = (
                contrasts(rows.trusted(values, failed))[0],
                "gene" if position is None else "position",
            )
            if (key := columns.tobytes()) not in known:
                known[key] = baseline.test(columns)
            if known[key].df:
                place = {"unit": kind, "gene": gene.name, "position": position, "residues": "".join(letters)}
                table.append(place | known[key].columns | {"flag": "batch" if failed.any() else ""})
                units[kind].append(Unit(gene.name + ("" if position is None else f" {position}"), columns))
        for k in np.flatnonzero(np.nansum(gene.values, axis=0) >= FEWEST_COPIES):
            column = rows.trusted(gene.values[:, [k]], gene.failed[[k]])
            units["allele"].append(Unit(f"{gene.name}*{gene.alleles.index[k]}", column))
    return table, units


def _frequencies(counts: Floats, rows: Rows) -> dict[str, Floats]:
    known, is_case = ~np.isnan(counts).any(axis=1), rows.comparison.terms.is_case
    groups = {
        "frequency": known,
        "frequency_affected": known & is_case,
        "frequency_unaffected": known & ~is_case,
    }
    return {name: counts[where].sum(axis=0) / max(2 * int(where.sum()), 1) for name, where in groups.items()}


def _alleles(gene: Gene, analysis: Analysis, job: Job, rows: Rows, baseline: Baseline) -> pd.DataFrame:
    """Each allele alone, as the screen tests it, and in the hierarchical model."""
    alone = matched_screen(analysis.at(gene.as_cohort(analysis.cohort)), threads=job.threads).table
    residues = np.hstack(
        [np.empty((len(gene.values), 0)), *(values for _, values, _ in gene.positions.values())]
    )
    names = gene.alleles.index.tolist()
    table = pd.DataFrame({"gene": gene.name, "allele": names} | _frequencies(gene.values, rows))
    table = table.join(alone[["beta", "standard_error", "neg_log_10_p_value", "flag"]])
    table = table.assign(
        **hierarchical_effects(baseline, rows.trusted(gene.values, gene.failed), names, residues)
    )
    return table[table["frequency"] > 0]


def _haplotypes(
    genes: list[Gene],
    wanted: Sequence[str] | None,
    cohort: Cohort,
    facts: pd.DataFrame,
    rows: Rows,
    baseline: Baseline,
) -> tuple[list[Row], list[Row], list[str]]:
    """Each common haplotype against the commonest; their omnibus test; and notes."""
    by_name = {gene.name: gene for gene in genes}
    asked = wanted.split(",") if isinstance(wanted, str) else wanted or ("DRB1", "DQB1")
    names = [*dict.fromkeys(name.upper().removeprefix("HLA-") for name in asked)]
    if len(names) < 2 or not {*names} <= {*by_name}:
        if wanted is None:
            return [], [], []
        raise InputError(
            f"haplotype_genes is {names}. Name two or more of the typed genes: {', '.join(by_name)}."
        )
    labels, counts, source = haplotype_counts([by_name[name] for name in names], cohort, facts, rows)
    title, (columns, common) = "~".join(names), contrasts(counts)
    if not (test := baseline.test(columns)).df:
        return [], [], [f"{title} haplotypes were not tested: too few are phased, by the file or by trios."]
    beta, error = baseline.estimate(columns)
    shown = np.column_stack([counts[:, common[0]], columns])
    table = pd.DataFrame(
        {"haplotype": [*(labels[k] for k in common), "rare"][: shown.shape[1]]}
        | _frequencies(shown, rows)
        | {"beta": np.r_[0, beta], "standard_error": np.r_[np.nan, error]}
    )
    overall: Row = {
        "unit": "haplotype",
        "gene": title,
        "position": None,
        "residues": "",
        **test.columns,
        "flag": "",
    }
    note = f"{title} haplotypes rest on {counted(test.people, 'person', 'people')}, phased by {source}."
    return table.to_dict("records"), [overall], [note]


def _pairs(gene: Gene, rows: Rows, baseline: Baseline) -> Iterator[Row]:
    """Each genotype of common alleles, against what its two alleles' own effects predict."""
    values = rows.trusted(gene.values, gene.failed)
    additive, pair = baseline.plus(contrasts(values)[0]), calls(values)
    common = np.flatnonzero(_frequencies(values, rows)["frequency"] >= COMMON)
    # A row with an unlisted allele has none of these genotypes.
    unknown = np.isnan(values).any(axis=1)
    for first, second in combinations_with_replacement(common, 2):
        has = (pair == [first, second]).all(axis=1)
        column = np.where(unknown, np.nan, has)[:, None]
        if has.sum() >= FEWEST_COPIES and (test := additive.test(column)).df:
            beta, error = additive.estimate(column)
            names = {
                "gene": gene.name,
                "first": gene.alleles.index[first],
                "second": gene.alleles.index[second],
            }
            effect = {"carriers": int(has.sum()), "beta": beta[0], "standard_error": error[0]}
            yield names | effect | {"neg_log_10_p_value": test.neg_log_10_p_value}


def _notes(gene: Gene) -> Iterator[str]:
    if gene.excess:
        who = counted(gene.excess, "person", "people")
        yield f"HLA-{gene.name}: {who} had more than two alleles, and were left out of its tests."
    if gene.inconsistent:
        who = counted(gene.inconsistent, "proband")
        yield f"HLA-{gene.name}: {who} did not fit their parents' alleles, and were left out of its tests."
    if gene.failed.any():
        yield f"HLA-{gene.name}: a source has a gross error at an allele, so its joint tests use trios alone."
