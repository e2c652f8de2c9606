"""`python -m stowage_cli`."""

from .verbs import stowage

stowage(prog_name="stowage")
