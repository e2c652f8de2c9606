"""Where the collection's own files are."""

from pathlib import Path

ROLES = Path(__file__).resolve().parents[2] / "roles"
MODULE_UTILS = ROLES.parent / "plugins/module_utils"
