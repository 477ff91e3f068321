"""Replicates of the polygenic models for simulation-based calibration. Genotypes are fixed."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import expit

import bayesmclr as bm
from bayesmclr.bayes.settings import Settings
from bayesmclr.kinship import Kinship
from bayesmclr.simulation import simulate_population
from tests.bayes.calibration import fitted
from tests.oracles.mixed import centred, correlation_kinship, counts_of

RANK = 4
SHORT = {"variants": ["snp1"], "chains": 2, "draws": 700, "tune": 150}


@cache
def families():
    cohort = simulate_population(sibships=30, siblings=3, variants=1000, fst=0.05).cohort
    return cohort, bm.kinship(cohort), counts_of(cohort)


def axes_of(matrix):
    values, vectors = np.linalg.eigh(matrix)
    axes = vectors[:, -RANK:] * np.sqrt(values[-RANK:])
    return (axes - axes.mean(axis=0)) / np.sqrt(axes.var(axis=0).sum())


def from_prior(rng, model):
    prior = Settings.load(model).prior
    return rng.normal(0, prior["effect_scale"]), rng.beta(prior["heritability_a"], prior["heritability_b"])


def logistic_term(rng, share, axes):
    return axes @ rng.normal(0, np.sqrt(np.pi**2 / 3 * share / (1 - share)), RANK)


def quantitative(rng):
    """The priors of location and scale are invariant, so any fixed mean and sigma are calibrated."""
    cohort, kinship, counts = families()
    beta, share = from_prior(rng, "polygenic")
    matrix = share * centred(correlation_kinship(counts))
    genetic = 3 * (beta * counts[0] + rng.multivariate_normal(np.zeros(150), matrix, method="eigh"))
    trait = 10 + genetic + rng.normal(0, 3 * np.sqrt(1 - share), 150)
    cohort = replace(cohort, samples=cohort.samples.assign(trait=trait))
    fit = fitted(rng, cohort, None, "polygenic", grm=kinship, **SHORT)
    values = fit.idata["breeding_values"]["breeding_value"].to_numpy()[0, :, 0]
    sigma = fit.idata["posterior"]["sigma"]
    fit.idata["posterior"]["breeding_value"] = sigma.copy(data=np.resize(values, sigma.shape))
    return fit, {
        "beta": 3 * beta,
        "polygenic_share": share,
        "sigma": 3,
        "breeding_value": genetic[0] - genetic.mean(),
    }


def binary(rng):
    cohort, kinship, counts = families()
    axes, status = axes_of(correlation_kinship(counts)), np.zeros(1)
    while not np.ptp(status):
        beta, share = from_prior(rng, "polygenic-binary")
        odds = rng.normal() + beta * (counts[0] - counts[0].mean()) + logistic_term(rng, share, axes)
        status = 1.0 * (rng.random(150) < expit(odds))
    cohort = replace(cohort, samples=cohort.samples.assign(status=status))
    fit = fitted(
        rng,
        cohort,
        None,
        "polygenic-binary",
        grm=kinship,
        priors={"rank": RANK, "intercept_scale": 1.0},
        **SHORT,
    )
    return fit, {"beta": beta, "heritability": share}


@cache
def sets():
    """Forty lone trios, then forty pairs: both genomes of each, shape (2, variants, sets), and their axes."""
    design = {"affected_shares": (1,) * 5, "control_shares": (1,) * 5, "variants": 1000, "fst": 0.3}
    cohort = bm.simulate(trios=40, cases=40, controls=40, **design).cohort
    counts = counts_of(cohort)
    complements = counts[:, 120:160] + counts[:, 160:] - counts[:, :40]
    genomes = np.hstack([counts[:, :80], complements, counts[:, 80:120]])
    p = counts.mean(axis=1) / 2
    return cohort, counts, genomes, p, axes_of(correlation_kinship(genomes, p))


def matched(rng):
    """The model chooses which of each set's two genomes is the affected one."""
    cohort, counts, genomes, p, axes = sets()
    beta, share = from_prior(rng, "polygenic-matched")
    risk = beta * genomes[0] + logistic_term(rng, share, axes)
    swap = rng.random(80) < expit(risk[80:] - risk[:80])
    counts = counts.copy()
    counts[:, :80] = np.where(swap, genomes[:, 80:], genomes[:, :80])
    counts[:, 80:120] = np.where(swap, genomes[:, :80], genomes[:, 80:])[:, 40:]
    drawn = bm.Cohort.from_arrays(counts, cohort.samples, cohort.variants)
    strata = bm.Strata.from_table(
        cohort.samples[["FID", "IID"]][:120].assign(stratum=np.r_[:80, 40:80]), drawn
    )
    kinship = Kinship.from_matrix(drawn.samples, correlation_kinship(counts, p))
    fit = fitted(rng, drawn, strata, "polygenic-matched", grm=kinship, priors={"rank": RANK}, **SHORT)
    return fit, {"beta": beta, "heritability": share}
