"""The end of a dataset's work on each sample, and whether it can be left to the batch."""
