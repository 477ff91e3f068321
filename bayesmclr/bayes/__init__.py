"""Posteriors of effects on the matched likelihood. PyMC and ArviZ load only when a model is built."""

from bayesmclr.bayes.inference import add_likelihood, build_model, posterior
from bayesmclr.bayes.registry import MODELS
from bayesmclr.bayes.result import Posterior
from bayesmclr.bayes.workflow import compare, log_likelihood, predictive_check, prior_sensitivity

__all__ = [
    "MODELS",
    "Posterior",
    "add_likelihood",
    "build_model",
    "compare",
    "log_likelihood",
    "posterior",
    "predictive_check",
    "prior_sensitivity",
]
