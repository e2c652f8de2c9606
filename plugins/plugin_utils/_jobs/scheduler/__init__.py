"""Decisions about a rollout: the nodes' facts and the run's wish go in, and a plan or an audit comes out."""
