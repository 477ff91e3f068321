"""What every reproduction is told: how large to be, where real data are, and the seed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayesmclr.errors import InputError, require_choice
from bayesmclr.runtime.files import PathLike
from bayesmclr.simulation.options import check_counts

SIZES = ("quick", "standard", "paper")
REAL_SETS = {
    "hgdp": "hgdp_europe/hgdp_europe.bed",
    "1kg": "1kg_phase1/1kg_phase1.bed",
    "hla": "hla_hapmap_ceu/HAPMAP_CEU_hg19_REF.bgl.vcf.gz",
}
PAPER_SNPS = 14_650
"""How many tag SNPs the mCLR paper builds its maps from."""
MINOR_FREQUENCIES = (0.05, 0.5)
"""The review's range of ancestral frequencies. It serves wherever a paper states none."""


@dataclass(frozen=True)
class Settings:
    """See `reproduce`."""

    size: str
    data: PathLike | None
    seed: int
    threads: int | None

    def __post_init__(self) -> None:
        require_choice("size", self.size, SIZES)
        check_counts(seed=self.seed)
        if self.data is not None and not any(map(self.real, REAL_SETS)):
            raise InputError(
                f"{self.data} holds none of {', '.join(REAL_SETS.values())}. Name the folder that does, or "
                "leave it out to simulate them."
            )

    def pick[Value](self, *, quick: Value, paper: Value, standard: Value | None = None) -> Value:
        """The value for this size. The standard one is the paper's, unless it is given."""
        return {"quick": quick, "standard": standard or paper, "paper": paper}[self.size]

    def real(self, name: str) -> Path | None:
        """The file of one of `REAL_SETS`, if the user has it."""
        if self.data is None:
            return None
        path = Path(self.data).expanduser() / REAL_SETS[name]
        return path if path.is_file() else None

    def seed_of(self, *place: int) -> int:
        """An independent seed for each place in a design, such as (figure, replicate)."""
        return int(np.random.SeedSequence(self.seed, spawn_key=place).generate_state(1)[0])
