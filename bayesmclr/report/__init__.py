"""Reports and exports, made from finished results."""

from bayesmclr.report.document import report

__all__ = ["report"]
