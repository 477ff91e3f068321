"""Results in other programs' formats."""

from bayesmclr.report.exports.exporting import FORMATS, Export, export

__all__ = ["FORMATS", "Export", "export"]
