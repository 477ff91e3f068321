"""Simulation-based calibration (Talts et al. 2018).

A replicate draws parameters from the prior and data from the parameters, then fits. If the posterior is
right, each true value's rank among its draws is uniform. A replicate is a function of a generator that
returns the fit and the true values by variable name; independent variants in one fit are independent ranks.
"""

from collections import defaultdict

import numpy as np
from scipy.special import expit, ndtri

import bayesmclr as bm
from bayesmclr.bayes.settings import Settings
from tests.bayes.studies import every_variant, linked_pair, study

LEVEL = 0.001


def ranks(replicate, replicates, seed):
    """The ranks of each variable, from 0 to 1. Ties, as at a point mass, are broken at random."""
    rng, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(replicates):
        fit, truths = replicate(rng)
        for name, truth in truths.items():
            draws = fit.idata["posterior"][name].to_numpy()
            below, tied = (draws < truth).sum(axis=(0, 1)), (draws == truth).sum(axis=(0, 1))
            place = below + rng.random(np.shape(below)) * (tied + 1)
            found[name].append(np.reshape(place / (draws.shape[0] * draws.shape[1] + 1), -1))
    return {name: np.concatenate(parts) for name, parts in found.items()}


def departures(uniform):
    """Two distances from uniformity, each over the bound that chance passes once in a thousand.

    Kolmogorov's sees bias. The mean square of the ranks' normal scores sees a posterior of the wrong width.
    """
    n, ordered = len(uniform), np.sort(uniform)
    distance = np.abs(ordered - (np.arange(n) + 0.5) / n).max() + 0.5 / n
    spread = (np.cbrt(np.mean(ndtri(uniform) ** 2)) - 1 + 2 / (9 * n)) / np.sqrt(2 / (9 * n))
    return distance / np.sqrt(np.log(2 / LEVEL) / (2 * n)), abs(spread) / -ndtri(LEVEL / 2)


def assert_calibrated(replicate, replicates, seed=0):
    found = ranks(replicate, replicates, seed)
    for name, uniform in found.items():
        covered = np.mean(np.abs(uniform - 0.5) < 0.475)
        shares = "{:.2f} and {:.2f}".format(*departures(uniform))
        print(
            f"\n{name}: {len(uniform)} ranks, 95% intervals cover {covered:.1%}, "
            f"departures {shares} of bounds"
        )
    for name, uniform in found.items():
        assert max(departures(uniform)) < 1, name


def fitted(rng, cohort, strata, model, **options):
    options = {"variants": every_variant(cohort), "draws": 700, "tune": 200} | options
    return bm.posterior(cohort, strata, model=model, seed=int(rng.integers(2**31)), **options)


def hierarchical(rng):
    """The ten best of 400 variants: choosing by the data must not disturb a posterior's calibration."""
    prior, variants = Settings.load("hierarchical").prior, 400
    steps = np.arange(len(prior["scales"]))
    shape = prior["shape_spread"] ** 2 * prior["shape_correlation"] ** np.abs(steps - steps[:, None])
    moves = rng.multivariate_normal(0 * steps, shape) + rng.normal(0, prior["level_spread"])
    weights, left, stated_left = np.zeros(len(steps) + 1), 1.0, 1.0
    for k in steps[::-1]:
        stated_left -= prior["weights"][k]
        weights[k + 1] = left * expit(np.log(prior["weights"][k] / stated_left) + moves[k])
        left -= weights[k + 1]
    weights[0], scales = max(left, 0), np.r_[0, prior["scales"]]
    beta = rng.choice(scales, variants, p=weights) * rng.standard_normal(variants)

    excess = prior["artefact_spread"] * rng.standard_t(3)
    rate = expit(np.log(prior["artefact_ratio"] * weights[scales >= 0.2].sum()) + excess)
    size = rng.choice(prior["artefact_scales"], variants, p=prior["artefact_weights"]) * (
        rng.random(variants) < rate
    )
    shift = size * rng.standard_normal(variants)
    cohort, strata = study(rng, beta, trios=150, cases=100, shifts=(shift, shift))
    scan = bm.screen(cohort, strata)
    best = scan.table["z"].abs().nlargest(10).index
    fit = fitted(rng, cohort, strata, "hierarchical", scan=scan, variants=scan.table["variant_id"][best])
    return fit, {"beta": beta[best], "artefact_rate": rate, "weights": weights[None]}


def fixed(rng):
    prior = Settings.load("fixed").prior
    beta = prior["effect_scale"] * rng.standard_t(prior["degrees_of_freedom"], 100)
    cohort, strata = study(rng, beta, trios=30, cases=20, controls=0.5 + rng.integers(3))
    return fitted(rng, cohort, strata, "fixed"), {"beta": beta}


def genotype(rng):
    prior = Settings.load("genotype").prior
    beta, dominance = rng.normal(0, [[prior["effect_scale"]], [prior["dominance_scale"]]], (2, 12))
    cohort, strata = study(rng, beta, dominance=dominance, trios=20, cases=20, controls=1)
    return fitted(rng, cohort, strata, "genotype"), {"beta": beta, "dominance": dominance}


def joint(rng):
    beta = rng.normal(0, Settings.load("joint").prior["effect_scale"], 2)
    return fitted(rng, *linked_pair(rng, beta, trios=30, cases=20, controls=1), "joint", draws=400), {
        "beta": beta
    }


def heterogeneity(rng):
    prior = Settings.load("heterogeneity").prior
    beta = rng.normal(0, prior["effect_scale"], 30)
    between = rng.lognormal(np.log(prior["between_median"]), prior["between_spread"], 30)
    own = rng.normal(beta, between, (2, 30))
    cohort, strata = study(rng, own[0], case_beta=own[1], trios=300, cases=200)
    return fitted(rng, cohort, strata, "heterogeneity"), {
        "beta": beta,
        "between_sd": between,
        "group_beta": own.T,
    }


REPLICATES = {
    replicate.__name__: replicate for replicate in (hierarchical, fixed, genotype, joint, heterogeneity)
}
