"""Literal definitions of the population-based tests, one variant at a time, and studies to try them on."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

import bayesmclr as bm
from bayesmclr.ancestry import Eigenmap

ADJUSTING = [
    "mantel-haenszel",
    "admixture",
    "stepwise",
    "shrinkage",
    "stratification-score",
    "pc",
    "eigenstrat",
]
CONTROLLING = ["gc", "gc-mean", "gc-trimmed"]


def cohort_of(genotypes, chromosome="1", **columns):
    people = pd.DataFrame({"IID": [f"p{number:06}" for number in range(genotypes.shape[1])], **columns})
    variants = pd.DataFrame({"chromosome": chromosome, "base_pair_location": 1 + np.arange(len(genotypes))})
    return bm.Cohort.from_arrays(genotypes, people, variants)


def with_trait(cohort, trait):
    return replace(cohort, samples=cohort.samples.assign(status=np.nan, trait=trait))


def given_map(cohort, axes, **columns):
    axes = {f"EV{number}": axis for number, axis in enumerate(axes.T, start=1)}
    return Eigenmap.from_table(cohort.samples[["FID", "IID"]].assign(**columns, **axes), cohort)


def p_values(scan):
    return 10 ** -scan.table["neg_log_10_p_value"].to_numpy()


def complete_cases(x, y, covariates):
    called = ~np.isnan(x)
    return x[called], y[called], np.column_stack([np.ones(len(x)), covariates])[called]


def _logistic_fit(design, y):
    coefficients = np.zeros(design.shape[1])
    for _ in range(25):
        risk = expit(design @ coefficients)
        covariance = np.linalg.pinv(design.T @ (design * (risk * (1 - risk))[:, None]))
        coefficients += covariance @ design.T @ (y - risk)
    return coefficients, covariance, risk


def logistic(x, y, covariates):
    """beta, its standard error, and the score test's z."""
    x, y, design = complete_cases(x, y, covariates)
    full = np.column_stack([x, design])
    coefficients, covariance, _ = _logistic_fit(full, y)
    risk = _logistic_fit(design, y)[2]
    at_null = np.linalg.pinv(full.T @ (full * (risk * (1 - risk))[:, None]))
    return coefficients[0], np.sqrt(covariance[0, 0]), x @ (y - risk) * np.sqrt(at_null[0, 0])


def firth(x, y, covariates):
    """beta under Firth's penalty on the variant's information alone."""
    x, y, design = complete_cases(x, y, covariates)
    full = np.column_stack([x, design])

    def loss(coefficients):
        risk = expit(full @ coefficients)
        variance = np.linalg.inv(full.T @ (full * (risk * (1 - risk))[:, None]))[0, 0]
        return np.log(variance) / 2 - np.log(np.where(y == 1, risk, 1 - risk)).sum()

    return minimize(loss, np.zeros(full.shape[1])).x[0]


def linear(x, y, covariates):
    """beta, its standard error, and the root of the degrees of freedom times the partial correlation."""
    x, y, design = complete_cases(x, y, covariates)
    x, y = (values - design @ np.linalg.lstsq(design, values)[0] for values in (x, y))
    freedom, beta = len(x) - np.linalg.matrix_rank(design), x @ y / (x @ x)
    error = np.sqrt(((y - beta * x) ** 2).sum() / (freedom - 1) / (x @ x))
    return beta, error, np.sqrt(freedom) * np.corrcoef(x, y)[0, 1]


def trend_z(x, y, strata):
    """Armitage's statistic, summed over strata."""
    score = variance = 0
    for stratum in np.unique(strata):
        members = (strata == stratum) & ~np.isnan(x)
        score += (x[members] - x[members].mean()) @ y[members]
        variance += members.sum() * x[members].var() * y[members].var()
    return score / np.sqrt(variance)


def exact_trend_p(x, y):
    """The share of all choices of the cases that put the score as far from zero."""
    from scipy.stats import multivariate_hypergeom

    counts, cases = np.bincount(x, minlength=3), int(y.sum())
    ones, twos = (grid.ravel() for grid in np.mgrid[: counts[1] + 1, : counts[2] + 1])
    tables = np.column_stack([cases - ones - twos, ones, twos])[ones + twos <= cases]
    far = np.abs(tables @ [0, 1, 2] - cases * x.mean()) >= abs(x @ y - cases * x.mean()) - 1e-9
    return multivariate_hypergeom.pmf(tables[far], counts, cases).sum()


def combined_beta(fathers, mothers, children, cases, controls):
    """Maximise the likelihood of trios, cases and controls from one randomly mating population."""

    def loss(parameters):
        p, risk = expit(parameters[0]), np.exp(parameters[1])
        population = np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2])
        relative = risk ** np.arange(3) / (population @ risk ** np.arange(3))
        # Mendel's probability of the child given the parents holds no parameter.
        factors = [population[np.r_[fathers, mothers, cases, controls]], relative[np.r_[children, cases]]]
        return -sum(np.log(factor).sum() for factor in factors)

    return minimize(loss, [0.0, 0.0]).x[1]
