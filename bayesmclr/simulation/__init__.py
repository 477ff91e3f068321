"""Simulated studies whose truth is known."""

from bayesmclr.simulation.ascertainment import ascertain
from bayesmclr.simulation.gene_dropping import simulate_population
from bayesmclr.simulation.haplotypes import simulate_from_haplotypes
from bayesmclr.simulation.miscalls import with_errors
from bayesmclr.simulation.phenotypes import with_phenotype
from bayesmclr.simulation.result import Simulation
from bayesmclr.simulation.sources import with_sources
from bayesmclr.simulation.study import simulate

__all__ = [
    "Simulation",
    "ascertain",
    "simulate",
    "simulate_from_haplotypes",
    "simulate_population",
    "with_errors",
    "with_phenotype",
    "with_sources",
]
