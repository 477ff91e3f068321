"""What the rest of the screen says about the sizes of effects and the rate of artefacts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from bayesmclr.arrays import Floats, Ints
from bayesmclr.assoc.scan import CHI_SQUARE_MEDIAN, FEWEST_FOR_LAMBDA
from bayesmclr.bayes.problem import Problem
from bayesmclr.cohort import Cohort
from bayesmclr.genotypes.rows import as_floats
from bayesmclr.likelihood.design import CONTROL, Design
from bayesmclr.likelihood.sources.layout import Layout
from bayesmclr.results import counted

WINDOW, WINDOWS, PEOPLE = 256, 8, 1000
MEDIAN_ERROR = 2.33
"""The standard error of lambda, times the root of the number of independent variants."""


@dataclass(frozen=True, eq=False)
class Background:
    """Binned evidence. A bin's log-likelihood is its count times the log of its row's weighted sum.

    Attributes
    ----------
    effect_fit, effect_count, effect_group
        Shapes (bins, components), (bins,) and (bins,). The first component is no effect.
    artefact_fit, artefact_count
        Shapes (bins, 2) and (bins,), from the batch check: without an artefact, and with one.
    independence
        The weight of one variant: independent variants over all variants. It is already in the counts.
    inflation
        The factor on every variance that is put down to confounding.
    """

    effect_fit: Floats
    effect_count: Floats
    effect_group: Ints
    artefact_fit: Floats
    artefact_count: Floats
    independence: float
    inflation: float

    @classmethod
    def of(cls, problem: Problem, scales: Floats, group: Ints) -> "Background":
        """The evidence of every batch check, and of the unflagged variants that are not being fitted.

        `scales` are the components' standard deviations, and `group` is each of the cohort's variants'.
        """
        table = _screened(problem)
        design = problem.analysis.contrasts().design
        # With no screen, the named variants may all be one signal, and together count as one.
        independence = 1 / (mean_ld_score(problem.cohort, design) if len(table) else len(problem.variants))
        inflation = problem.inflation or _confounding(table, independence, design)
        others = table[~table.index.isin(problem.variants)]
        clean = others[others["flag"] == ""]
        # The p-value is calibrated in the tails, where the plain score of a rare variant is not.
        z = -ndtri_exp(-clean["neg_log_10_p_value"].to_numpy() * np.log(10) - np.log(2))
        error = clean["standard_error"].to_numpy() * np.sqrt(inflation)
        effects = _binned(z / np.sqrt(inflation), error, group[clean.index])

        checked = table.dropna(subset="batch_z")
        error = checked["standard_error"].to_numpy() * _check_error_ratio(
            problem.analysis.contrasts().layouts[0]
        )
        batches = _binned(checked["batch_z"].to_numpy(), error, np.zeros(len(checked), int))
        prior = problem.settings.prior
        batch_fit = _fit(batches, np.r_[0, prior["artefact_scales"]])
        weights = np.array(prior["artefact_weights"]) / np.sum(prior["artefact_weights"])

        if len(table):
            worth = max(len(table) * independence, 1)
            problem.note(
                f"The prior on effects was learned from {counted(len(table), 'variant')}, which linkage "
                f"disequilibrium makes worth about {worth:,.0f} independent ones."
                + (" With so few, it stays near the stated prior." if worth < 100 else "")
            )
        else:
            problem.note("With no matched screen of one effect to learn from, the prior is the stated one.")
        if inflation > 1.005:
            problem.note(f"Variances were multiplied by {inflation:.2f}, to allow for residual confounding.")
        return cls(
            _fit(effects, scales),
            effects["count"].to_numpy() * independence,
            effects["group"].to_numpy(),
            np.column_stack([batch_fit[:, 0], batch_fit[:, 1:] @ weights]),
            batches["count"].to_numpy() * independence,
            independence,
            inflation,
        )


def _screened(problem: Problem) -> pd.DataFrame:
    """The screen's rows that test the one log relative risk that is fitted, labelled by position."""
    columns = ["z", "neg_log_10_p_value", "standard_error", "family_z", "batch_z"]
    scan = problem.scan
    usable = scan is not None and scan.is_conditional and scan.genotype_model != "general"
    table = scan.table.reset_index(drop=True) if scan is not None and usable else pd.DataFrame()
    table = (
        table.reindex(columns=columns).astype(float).assign(flag=table.get("flag", "")).fillna({"flag": ""})
    )
    return table[np.isfinite(table[columns[:3]]).all(axis=1) & (table["standard_error"] > 0)]


def mean_ld_score(cohort: Cohort, design: Design) -> float:
    """The mean over variants of the summed r squared with their neighbours, from a sample of windows.

    The correlations are of contrasts within sets, which is how the variants' scores are correlated. Ancestry
    cancels in them.
    """
    terms = design.terms
    # Within a set, pair the second row with the first, the fourth with the third, and so on.
    later = np.flatnonzero((terms.place % 2 == 1) & design.is_distinct[terms.rows])
    later = later[:: max(1, len(later) // PEOPLE)]
    variants = np.flatnonzero(cohort.autosomal)
    place = cohort.variants.iloc[variants]
    variants = variants[np.lexsort((place["base_pair_location"], pd.factorize(place["chromosome"])[0]))]
    if len(later) < 10 or not len(variants):
        return 1.0

    scores = []
    for start in np.unique(np.linspace(0, max(len(variants) - WINDOW, 0), WINDOWS).astype(int)):
        values = as_floats(design.tile(variants[start : start + WINDOW]).values)
        contrasts = np.nan_to_num(values[terms.rows[later]] - values[terms.rows[later - 1]]).astype(float)
        contrasts = contrasts[:, contrasts.any(axis=0)]
        contrasts /= np.linalg.norm(contrasts, axis=0)
        # Leaving out each contrast's product with itself makes r squared unbiased for unlinked variants.
        own = (contrasts**2).T @ contrasts**2
        squared = (contrasts.T @ contrasts) ** 2 - own
        scores.append(1 + squared.sum(axis=1) - squared.diagonal())
    found = np.concatenate(scores)
    return max(float(found.mean()), 1.0) if len(found) else 1.0


def _confounding(table: pd.DataFrame, independence: float, design: Design) -> float:
    """The part of lambda that is beyond chance, and that transmissions do not show to be real effects."""
    independent = len(table) * independence
    if independent < FEWEST_FOR_LAMBDA or not design.compares(CONTROL):
        return 1.0
    # A rare variant's z takes few values, and its median says little.
    table = table[table["standard_error"] <= table["standard_error"].median()]
    chance = 2 * MEDIAN_ERROR / np.sqrt(independent / 2)
    pooled, family = (table[["z", "family_z"]] ** 2).median() / CHI_SQUARE_MEDIAN - 1
    real = 0.0
    if family > chance:
        # Effects add to each statistic in proportion to its information.
        real = family / _family_share(design)
    return float(1 + max(pooled - real - chance, 0))


def _family_share(design: Design) -> float:
    """The share of the pooled information that transmissions alone carry."""
    terms = design.terms
    affected, size = np.bincount(terms.member_of, terms.is_case), terms.count(design.is_distinct)
    return float(len(design.family_terms) / 2 / (affected * (size - affected) / size).sum())


def _check_error_ratio(layout: Layout) -> float:
    """The standard error of the log odds ratio that ``batch_z`` tests, over that of an effect."""
    if not layout.sources:
        return 1.0
    pattern = layout.pattern(np.ones(len(layout.cells), bool))
    return float(np.sqrt(pattern.covariance[0, 0].sum() / max((pattern.loads[1:, 0] ** 2).sum(), 1e-9)))


def _binned(z: Floats, error: Floats, group: Ints) -> pd.DataFrame:
    """The ``count``, mean ``square`` of z and mean ``log_error`` in cells that are narrow in both."""
    rows = pd.DataFrame({"square": z**2, "log_error": np.log(error), "group": group.astype(np.int64)})
    cell = np.floor(
        np.where(rows["square"] < 36, rows["square"], 18 * np.log(rows["square"] + 1e-9) - 28) / 0.75
    )
    cells = rows.groupby([rows["group"].to_numpy(), cell, np.floor(rows["log_error"].to_numpy() / 0.3)])
    return cells.agg(
        square=("square", "mean"),
        log_error=("log_error", "mean"),
        group=("group", "first"),
        count=("group", "size"),
    )


def _fit(bins: pd.DataFrame, scales: Floats) -> Floats:
    """The density of each bin's z under each scale of effect, relative to the best."""
    variance = 1 + (scales / np.exp(bins["log_error"].to_numpy())[:, None]) ** 2
    logs = -(bins["square"].to_numpy()[:, None] / variance + np.log(variance)) / 2
    return np.exp(logs - logs.max(axis=1, keepdims=True))
