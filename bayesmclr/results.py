"""What every result shares: a table, a summary, reprs and `save`."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from bayesmclr.runtime.files import PathLike, write_tsv


class Result:
    """Base of the frozen dataclasses that the verbs return; declare them with ``eq=False, repr=False``."""

    table: pd.DataFrame

    def summary(self) -> dict[str, str]:
        """A few facts in plain words, by label. They name no person, because reports show them."""
        raise NotImplementedError

    def preview(self) -> pd.DataFrame:
        """The rows that a notebook shows."""
        return self.table.head(5)

    def save(self, path: PathLike) -> None:
        """Write `table` as a tab-separated file."""
        write_tsv(self.table, path)

    def __repr__(self) -> str:
        facts = self.summary()
        width = max(map(len, facts))
        lines = [f"  {label:<{width}}  {fact}" for label, fact in facts.items()]
        return "\n".join([type(self).__name__, *lines, *(f"  - {note}" for note in notes_of(self))])

    def _repr_html_(self) -> str:
        facts = "".join(
            f'<tr><th>{escape(label)}</th><td style="text-align:left">{escape(fact)}</td></tr>'
            for label, fact in self.summary().items()
        )
        rows = self.preview().to_html(index=False, border=0, float_format="{:.3g}".format, na_rep="NA")
        notes = "".join(f"<p>{escape(note)}</p>" for note in notes_of(self))
        return f"<div><strong>{type(self).__name__}</strong><table>{facts}</table>{notes}{rows}</div>"


def notes_of(result: Result) -> Sequence[str]:
    """What a reader should know of a result. Not every kind has notes."""
    return getattr(result, "notes", ())


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun: ``1 case``, ``2,000 controls``."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
