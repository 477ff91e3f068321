"""Reports and exports, made from finished results."""

from bayesmclr.report.document import report
from bayesmclr.report.exports import FORMATS, Export, export

__all__ = ["FORMATS", "Export", "export", "report"]
