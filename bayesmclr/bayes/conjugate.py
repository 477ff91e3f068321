"""The posterior of an estimate that is taken as normal, which needs no sampler."""

from math import log, log1p, sqrt


def normal_posterior(beta: float, error: float, scale: float) -> tuple[float, float, float]:
    """The mean, standard deviation and log10 Bayes factor against zero, under the prior N(0, scale^2)."""
    kept = scale**2 / (scale**2 + error**2)
    return kept * beta, error * sqrt(kept), (log1p(-kept) + kept * (beta / error) ** 2) / 2 / log(10)
