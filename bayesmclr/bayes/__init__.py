"""Posteriors of effects on the matched likelihood. PyMC and ArviZ load only when a model is built."""

from bayesmclr.bayes.inference import build_model, posterior
from bayesmclr.bayes.registry import MODELS
from bayesmclr.bayes.result import Posterior

__all__ = ["MODELS", "Posterior", "build_model", "posterior"]
