"""Whole jobs without a cluster: their real tasks and steps, run against a model of the nodes."""
