"""A kinship matrix with its people and its eigenbasis."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from bayesmclr.arrays import Floats, Ints
from bayesmclr.errors import InputError
from bayesmclr.io.tables.people import join_people
from bayesmclr.kinship.eigenbasis import Eigenbasis, decompose
from bayesmclr.kinship.gcta import gcta_files, read_gcta, write_gcta
from bayesmclr.results import Result, counted
from bayesmclr.runtime.files import PathLike, atomic, write_tsv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Kinship(Result):
    """The kinship of every pair of people. An outbred person's own is 1/2; GCTA's matrix is twice this.

    Attributes
    ----------
    table
        ``FID``, ``IID``, ``self_kinship``, ``inbreeding`` (twice that, less one) and ``call_rate``.
    matrix
        float32, shape (people, people). None in the truncated form, which has only `eigenbasis`.
    estimator
        As in `kinship`, or ``given``.
    variants
        How many variants it rests on; 0 for a pedigree or a given matrix.
    """

    table: pd.DataFrame
    matrix: Floats | None
    estimator: str = "given"
    variants: int = 0
    _bases: dict[bytes, Eigenbasis] = field(default_factory=dict)
    """The eigenbases found so far: everyone's under an empty key, and the latest subset's under its rows."""

    @classmethod
    def from_matrix(cls, people: pd.DataFrame, matrix: Floats) -> "Kinship":
        """Wrap a kinship matrix whose rows are the ``FID``, ``IID`` rows of `people`.

        Examples
        --------
        >>> people = pd.DataFrame({"FID": "f", "IID": ["a", "b"]})
        >>> Kinship.from_matrix(people, np.array([[0.5, 0.25], [0.25, 0.5]])).eigenbasis().values
        array([0.75, 0.25])
        """
        matrix = np.asarray(matrix, np.float32)
        if matrix.shape != (len(people), len(people)) or not np.allclose(matrix, matrix.T, atol=1e-5):
            raise InputError(
                f"The kinship of {len(people):,} people is a symmetric matrix of that size, without NaN. "
                f"This one, of shape {matrix.shape}, is not."
            )
        return cls(people_table(people, matrix.diagonal()), matrix)

    def positions(self, samples: pd.DataFrame) -> Ints:
        """The row here of each of a cohort's `samples`, or -1."""
        try:
            return join_people(self.table[["FID", "IID", "call_rate"]], samples).rows
        except InputError as error:
            raise InputError(f"The kinship (grm) does not fit the genotypes. {error}") from None

    def eigenbasis(self, rows: Ints | None = None, *, threads: int | None = None) -> Eigenbasis:
        """The eigenbasis of everyone, or of the people at `rows`. It is computed once and kept."""
        everyone = rows is None or np.array_equal(rows, np.arange(len(self.table)))
        key = b"" if everyone else np.asarray(rows, np.int64).tobytes()
        if key not in self._bases:
            for older in [other for other in self._bases if other and key]:
                del self._bases[older]
            self._bases[key] = self._decompose(None if everyone else rows, threads)
        return self._bases[key]

    def _decompose(self, rows: Ints | None, threads: int | None) -> Eigenbasis:
        if self.matrix is None:
            return Eigenbasis.of_factor(self._bases[b""].factor[rows], self._bases[b""].rest)
        return decompose([self.matrix if rows is None else self.matrix[rows].take(rows, axis=1)], threads)[0]

    def times(self, values: Floats, rows: Ints) -> Floats:
        """The matrix times a vector that holds `values` at `rows` and zero elsewhere."""
        vector = np.bincount(rows, values, len(self.table)).astype(np.float32)
        if self.matrix is not None:
            return np.einsum("ij,j->i", self.matrix, vector)
        basis = self.eigenbasis()
        return basis.vectors @ ((basis.values - basis.rest) * (vector @ basis.vectors)) + basis.rest * vector

    def truncated(self, rank: int) -> "Kinship":
        """The truncated form, with the first `rank` eigenvectors."""
        return replace(self, matrix=None, _bases={b"": self.eigenbasis().truncated(rank)})

    def summary(self) -> dict[str, str]:
        """The estimator, the size and the range of self-kinship."""
        basis = f" from {counted(self.variants, 'variant')}" if self.variants else ""
        own = self.table["self_kinship"]
        form = "full rank" if self.matrix is not None else f"{len(self.eigenbasis().values):,} eigenvectors"
        return {
            "kinship": self.estimator + basis,
            "people": f"{len(self.table):,}",
            "form": form,
            "self-kinship": f"mean {own.mean():.3f}, from {own.min():.3f} to {own.max():.3f}",
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A histogram of all pairs' kinship, or in the truncated form the eigenvalues."""
        from bayesmclr.plots.style import BLUE, GREY, prepared

        ax = prepared(ax)
        if self.matrix is None:
            basis = self.eigenbasis()
            ax.plot(np.arange(len(basis.values)) + 1, basis.values, "o", color=BLUE, markersize=4)
            ax.axhline(basis.rest, color=GREY, linestyle=":", label="mean of the rest")
            ax.set(xlabel="Eigenvector", ylabel="Eigenvalue", yscale="log")
            ax.legend(frameon=False)
            return ax
        edges = np.linspace(self.matrix.min(), self.matrix.max() + 1e-6, 101)
        counts = sum(np.histogram(row[:person], edges)[0] for person, row in enumerate(self.matrix))
        ax.stairs(counts, edges, fill=True, color=BLUE)
        ax.set(xlabel=f"Kinship ({self.estimator})", ylabel="Pairs", yscale="log")
        return ax

    def save(self, path: PathLike) -> None:
        """Write ``.npz`` (everything, eigenbases included), ``.tsv`` (`table`) or a GCTA prefix."""
        if Path(path).suffix == ".npz":
            with atomic(path) as scratch, scratch.open("wb") as stream:
                np.savez(stream, allow_pickle=False, **self._arrays())
        elif Path(path).suffix == ".tsv":
            write_tsv(self.table, path)
        elif self.matrix is None:
            raise InputError("A truncated kinship has no matrix to write as GCTA files. Save it as .npz.")
        else:
            write_gcta(path, self.table, self.matrix, self.variants, self.table["call_rate"].to_numpy("f4"))

    def _arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"kinship_format": FORMAT_VERSION}
        arrays |= {"estimator": self.estimator, "variants": self.variants}
        arrays |= {name: np.array(self.table[name].tolist()) for name in self.table}
        for number, (key, basis) in enumerate(self._bases.items()):
            parts = vars(basis) | {"rows": np.frombuffer(key, np.int64)}
            arrays |= {f"basis{number}.{name}": value for name, value in parts.items()}
        return arrays if self.matrix is None else arrays | {"matrix": self.matrix}

    @classmethod
    def load(cls, source: "Kinship | PathLike") -> "Kinship":
        """Open what a ``grm`` option names: a `Kinship`, one saved as ``.npz``, or a GCTA prefix."""
        if isinstance(source, Kinship):
            return source
        if Path(source).suffix != ".npz":
            people, matrix = read_gcta(source)
            return cls(people_table(people, matrix.diagonal()), matrix)
        try:
            with Path(source).open("rb") as stream, np.lib.npyio.NpzFile(stream) as arrays:
                if arrays["kinship_format"] != FORMAT_VERSION:
                    raise ValueError(f"format {arrays['kinship_format']}, not {FORMAT_VERSION}")
                return cls._from_arrays(dict(arrays))
        except (BadZipFile, EOFError, KeyError, OSError, ValueError) as error:
            raise InputError(f"{source} is not a saved kinship ({error}). Compute it again.") from None

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Any]) -> "Kinship":
        people = pd.DataFrame({name: arrays[name] for name in ("FID", "IID")})
        bases = {
            arrays[f"{name}.rows"].tobytes(): Eigenbasis(
                arrays[f"{name}.values"], arrays[f"{name}.vectors"], float(arrays[f"{name}.rest"])
            )
            for name in ("basis0", "basis1")
            if f"{name}.rows" in arrays
        }
        table = people_table(people, arrays["self_kinship"], arrays["call_rate"])
        return cls(table, arrays.get("matrix"), str(arrays["estimator"]), int(arrays["variants"]), bases)


def kinship_files(source: PathLike) -> list[Path]:
    """The files that `Kinship.load` reads."""
    return [Path(source)] if Path(source).suffix == ".npz" else list(gcta_files(source)[::2])


def people_table(people: pd.DataFrame, own: Floats, call_rate: Floats | float = 1.0) -> pd.DataFrame:
    """The `Kinship.table` of `people` whose kinship with themselves is `own`."""
    table = people[["FID", "IID"]].astype(str).reset_index(drop=True)
    return table.assign(self_kinship=own.astype(float), inbreeding=2.0 * own - 1, call_rate=call_rate)
