"""The matched likelihood by enumeration, from the pedigree and the calls; and posteriors on a grid."""

from itertools import combinations

import numpy as np
from scipy.special import logsumexp


def comparison_sets(cohort, strata, variants, *, four=True):
    """For each stratum, the autosomal genotypes of its affected and of its others, and whose they are."""
    calls = cohort.genotypes.dosages(np.atleast_1d(variants)).T.astype(float)
    father, mother = cohort.parents
    table = strata.table.assign(person=cohort.positions(strata.table))
    for _, members in table.groupby("stratum"):
        affected, others = [], []
        alone = not (members["role"] == "control").any()
        for person, role in zip(members["person"], members["role"], strict=True):
            own = calls[person]
            if np.isnan(own).any() or (alone and role == "case"):
                continue
            (others if role == "control" else affected).append((own, person))
            dad, mum = calls[father[person]], calls[mother[person]]
            if role != "proband" or np.isnan([dad, mum]).any():
                continue
            if alone and four:
                children = [
                    a + b for a in (dad[0] // 2, (dad[0] + 1) // 2) for b in (mum[0] // 2, (mum[0] + 1) // 2)
                ]
                children.remove(own[0])
                others += [(np.array([child]), person) for child in children]
            else:
                others.append((dad + mum - own, person))
        if affected and others:
            yield affected, others


def log_likelihoods(sets, predictor):
    """Each set's log-likelihood. `predictor(genotypes, person)` gives a log weight, or an array of them."""
    found = []
    for affected, others in sets:
        logs = np.array([predictor(*member) for member in affected + others])
        subsets = np.array(list(combinations(range(len(logs)), len(affected))))
        found.append(logs[: len(affected)].sum(axis=0) - logsumexp(logs[subsets].sum(axis=1), axis=0))
    return np.array(found)


def log_likelihood_ratio(cohort, strata, variant, grid):
    """One variant's log-likelihood on `grid`, less that at zero."""
    effects = np.r_[0, grid]
    sets = comparison_sets(cohort, strata, variant)
    total = log_likelihoods(sets, lambda genotypes, _: genotypes[0] * effects).sum(axis=0)
    return total[1:] - total[0]


def moments(values, log_density):
    """The mean and standard deviation of `values` on an even grid."""
    mass = np.exp(log_density - logsumexp(log_density))
    mean = (mass * values).sum()
    return mean, np.sqrt((mass * (values - mean) ** 2).sum())


def normal_log_density(values, scale):
    return -((values / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))
