"""Genotyping error and missing calls, laid over true genotypes."""

from dataclasses import replace

import numpy as np

from bayesmclr.arrays import Bytes, Ints
from bayesmclr.cohort import Cohort
from bayesmclr.errors import InputError
from bayesmclr.genotypes import MISSING
from bayesmclr.genotypes.packing import pack
from bayesmclr.simulation.drawing import drawn_genotypes, scattered
from bayesmclr.simulation.options import check_counts, check_fractions
from bayesmclr.simulation.result import Simulation

_STREAM = 3


def with_errors(
    source: Simulation | Cohort,
    *,
    error_rate: float = 0.0,
    control_error_rate: float | None = None,
    missing_rate: float = 0.0,
    seed: int = 0,
    threads: int | None = None,
) -> Simulation:
    """Misread each allele as the other one independently, and lose calls at random.

    Parameters
    ----------
    error_rate
        The chance that one allele is misread. A call has two.
    control_error_rate
        The rate for those whose role is ``control``, as if typed elsewhere. By default `error_rate`.
    missing_rate
        The chance that a call is lost.

    Examples
    --------
    >>> from bayesmclr.simulation import simulate
    >>> noisy = with_errors(simulate(trios=10, cases=0, controls=20, variants=100), error_rate=0.01)
    >>> noisy.cohort.genotypes.shape
    (100, 50)
    """
    simulation = Simulation.of(source)
    cohort = simulation.cohort
    variants, people = cohort.genotypes.shape
    check_counts(seed=seed)
    if any(source.imputed for source in simulation.sources.values()):
        raise InputError("Errors of typing come before imputation. Call with_errors, and then with_sources.")
    check_fractions(
        error_rate=error_rate, control_error_rate=control_error_rate or 0, missing_rate=missing_rate
    )
    batches = [(np.arange(people), error_rate)]
    if control_error_rate is not None:
        control = (cohort.roles["role"] == "control").to_numpy()
        batches = [(np.flatnonzero(~control), error_rate), (np.flatnonzero(control), control_error_rate)]

    def draw(block: Ints) -> Bytes:
        stream = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[_STREAM, int(block[0])]))
        true = cohort.genotypes.calls(block)
        calls = true.copy()
        for columns, rate in batches:
            for copy in range(2):
                row, place = np.divmod(scattered(stream, len(block) * len(columns), rate), len(columns))
                cells = row, columns[place]
                # A heterozygote carries the effect allele on copy 0.
                calls[cells] += np.where(true[cells] == MISSING, 0, np.where(true[cells] > copy, -1, 1))
        calls.flat[scattered(stream, calls.size, missing_rate)] = MISSING
        return pack(calls)

    genotypes = drawn_genotypes(draw, variants, people, columns=people, threads=threads)
    return replace(simulation, cohort=replace(cohort, genotypes=genotypes))
