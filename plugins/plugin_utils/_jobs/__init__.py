"""One package for each job. None imports another, and all may import _shared."""
