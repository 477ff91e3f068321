"""The question that an analysis asks, and the conditional likelihood that answers it."""
