"""Matched studies of one population with known effects, dominance and artefacts."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayesmclr import Cohort, Strata


def assemble(children, untransmitted, cases, trio_controls, case_controls):
    """A cohort and its strata from alleles of shape (2, variants, people). Controls are shared out evenly."""
    trios, singles = children.shape[2], cases.shape[2]
    parents = children + untransmitted
    calls = np.hstack(
        [
            *(part.sum(axis=0, dtype=np.int8) for part in (children, cases, trio_controls, case_controls)),
            *parents,
        ]
    )
    stratum = np.r_[
        np.arange(trios + singles),
        np.arange(trio_controls.shape[2]) % max(trios, 1),
        trios + np.arange(case_controls.shape[2]) % max(singles, 1),
    ]
    matched = len(stratum)
    ids = np.char.add("p", np.arange(calls.shape[1]).astype(str))
    founders = [""] * (len(ids) - trios)
    samples = pd.DataFrame(
        {
            "FID": np.r_[ids[:matched], ids[:trios], ids[:trios]],
            "IID": ids,
            "father": [*ids[matched : matched + trios], *founders],
            "mother": [*ids[matched + trios :], *founders],
            "sex": np.r_[1 + np.arange(matched) % 2, np.repeat([1, 2], trios)],
            "status": (np.arange(len(ids)) < trios + singles).astype(int),
        }
    )
    role = np.repeat(["proband", "case", "control"], [trios, singles, matched - trios - singles])
    table = samples[["FID", "IID"]][:matched].assign(stratum=stratum.astype(str), role=role)
    return Cohort.from_arrays(calls, samples), Strata(table)


def study(
    rng, beta, *, trios=0, cases=0, controls=2, dominance=0, case_beta=None, shifts=(0, 0), frequency=None
):
    """Unlinked variants, with `controls` for each affected person.

    `shifts` are taken from the log odds of the allele in the trios' controls and in the cases' controls.
    """
    beta = np.asarray(beta, float)
    p = rng.uniform(0.15, 0.85, len(beta)) if frequency is None else np.broadcast_to(frequency, len(beta))

    def unaffected(people, shift=0):
        chance = expit(logit(p) - shift)[:, None]
        return (rng.random((2, len(p), people), dtype=np.float32) < chance).view(np.int8)

    def affected(people, effect):
        odds = np.array(
            [(1 - p) ** 2, 2 * p * (1 - p) * np.exp(effect + dominance), p**2 * np.exp(2 * effect)]
        )
        limits = (odds.cumsum(axis=0) / odds.sum(axis=0))[:2, :, None]
        copies = (rng.random((len(p), people)) > limits).sum(axis=0)
        first = np.where(copies == 1, rng.integers(2, size=copies.shape), copies // 2)
        return np.array([first, copies - first], np.int8)

    return assemble(
        affected(trios, beta),
        unaffected(trios),
        affected(cases, beta if case_beta is None else case_beta),
        unaffected(int(controls * trios), shifts[0]),
        unaffected(int(controls * cases), shifts[1]),
    )


def linked_pair(rng, beta, *, trios, cases, controls=2):
    """Two variants with r = 0.58, whose effects multiply."""
    haplotypes, frequency = (
        np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.int8),
        np.array([0.5, 0.1, 0.1, 0.3]),
    )

    def draw(people, effect=(0, 0)):
        odds = frequency * np.exp(haplotypes @ effect)
        return haplotypes[rng.choice(4, (2, people), p=odds / odds.sum())].transpose(0, 2, 1)

    return assemble(
        draw(trios, beta), draw(trios), draw(cases, beta), draw(controls * trios), draw(controls * cases)
    )


def every_variant(cohort):
    return cohort.variants["variant_id"].tolist()


def rebuilt(cohort, calls, **variants):
    """The same people with other genotypes."""
    return Cohort.from_arrays(calls, cohort.samples, pd.DataFrame(variants) if variants else None)


def calls_of(cohort):
    return cohort.genotypes.dosages(np.arange(len(cohort.variants))).astype(float)
