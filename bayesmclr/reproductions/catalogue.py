"""The verb `reproduce`, and the figures that it knows."""

from importlib import import_module
from typing import Literal

from bayesmclr.errors import require_choice
from bayesmclr.reproductions.result import Reproduction
from bayesmclr.reproductions.settings import Settings
from bayesmclr.runtime.files import PathLike

type Size = Literal["quick", "standard", "paper"]

FIGURES = (
    *(f"mclr-figure-{number}" for number in ("2c", 3, 5, 6, 7)),
    "review-table-2",
    *(f"review-figure-{number}" for number in range(5, 10)),
)


def reproduce(
    figure: str,
    *,
    size: Size = "standard",
    data: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Reproduction:
    """Make one figure of Crossett et al. (2010) or of Astle and Balding's review (2009) again.

    Parameters
    ----------
    figure
        One of `FIGURES`, such as ``mclr-figure-5`` or ``review-table-2``.
    size
        ``paper`` has the published numbers of replicates, and takes hours for the review's Figures 7 to 9.
        ``standard`` has fewer of the slow ones. ``quick`` shrinks the studies too, and takes seconds.
    data
        A folder that holds real genotypes, as `settings.REAL_SETS` names them. Simulation stands in for
        those that are absent, and `Reproduction.source` says which was used.

    Examples
    --------
    >>> reproduce("review-table-2", size="quick").table["paper"].tolist()
    ['5.0', '5.3', '7.3', '7.2']
    """
    require_choice("figure", figure, FIGURES)
    module = import_module(f"bayesmclr.reproductions.{figure.replace('-', '_')}")
    return module.run(Settings(size, data, seed, threads))
