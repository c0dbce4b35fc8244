"""Fit a likelihood model to partitions that need not fit in memory.

The family's own code learns the encoding from a pilot sample and encodes each partition. Whatever
needs rows is then done on a *view*, a copy of the fit whose data are one partition, and added up.
"""
