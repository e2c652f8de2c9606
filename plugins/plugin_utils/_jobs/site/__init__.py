"""Decisions about building a cluster: facts and wishes go in, and what to do on each node comes out."""
