"""One builder for each model of ``models/``, and the parts that they share."""
