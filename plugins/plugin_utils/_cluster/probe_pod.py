"""The probe pod, with scheduler_probe_pod laid over it."""

from __future__ import annotations

from typing import Any

from ...module_utils._base.errors import StowageError
from ...module_utils._scheduler import probe
from .._run.variables import Variables

_VARIABLE = "scheduler_probe_pod"
# With these the pod would prove nothing, or could not be found and removed again.
_OURS = {
    "metadata": ("name", "generateName", "namespace", "finalizers", "ownerReferences"),
    "spec": ("schedulerName", "nodeName", "schedulingGates"),
}


def _laid_over(base: Any, over: Any) -> Any:
    """Mappings are merged, and null removes a key. Anything else is replaced."""
    if not isinstance(over, dict):
        return over
    base = base if isinstance(base, dict) else {}
    return {
        key: _laid_over(base.get(key), over[key]) if key in over else base[key]
        for key in {**base, **over}
        if over.get(key, ...) is not None
    }


def read_probe(variables: Variables) -> probe.Probe:
    given, pod = variables[_VARIABLE], probe.template()
    for key in (key for key in given if key not in (*_OURS, "apiVersion", "kind")):
        raise StowageError(f"{_VARIABLE} has {key}. It is laid over a whole pod, so begin with metadata or spec.")
    for section, fields in _OURS.items():
        if not isinstance(given.get(section, {}), dict):
            raise StowageError(f"{_VARIABLE}.{section} must be a mapping.")
        for field in (field for field in fields if field in given.get(section, {})):
            raise StowageError(f"{_VARIABLE} cannot set {section}.{field}, on which the proof depends. Leave it out.")
    containers = given.get("spec", {}).get("containers", [{}])
    if not (isinstance(containers, list) and len(containers) == 1 and isinstance(containers[0], dict)):
        raise StowageError(f"{_VARIABLE}.spec.containers must be a list of one, which is laid over the probe's own.")
    template = _laid_over(pod, given)
    template["spec"]["containers"] = [_laid_over(pod["spec"]["containers"][0], containers[0])]
    labels = template["metadata"].get("labels", {})
    if not isinstance(labels, dict) or not all(isinstance(value, str) for value in labels.values()):
        raise StowageError(f"{_VARIABLE}.metadata.labels must be a mapping of texts. Put the values in quotes.")
    return {"namespace": variables["scheduler_probe_namespace"], "template": template}
