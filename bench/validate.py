#!/usr/bin/env python3
"""Time the validator, from a file's bytes to the findings. Fails if a figure misses its target."""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "collections"))

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import MAX_BYTES, validate
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION

RUNS = 9
HEADER = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
profiles:
  - schedulerName: default-scheduler
"""
PROFILE = """\
  - schedulerName: pack-{number}
    percentageOfNodesToScore: 100
    plugins:
      score:
        disabled:
          - name: NodeResourcesBalancedAllocation
        enabled:
          - name: NodeResourcesFit
            weight: 5
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources:
              - name: cpu
                weight: 1
              - name: memory
                weight: 1
      - name: PodTopologySpread
        args:
          defaultingType: List
"""


def with_profiles(count: int) -> str:
    return HEADER + "".join(PROFILE.format(number=number) for number in range(count - 1))


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
# The name, the file, whether it is valid, and the target in milliseconds.
INPUTS = [
    ("2 profiles", with_profiles(2), True, 20),
    ("200 profiles", with_profiles(200), True, 1000),
    ("1,800 profiles, near 1 MiB", with_profiles(1800), True, None),
    ("over 1 MiB", "#" * (MAX_BYTES + 1), False, None),
    ("200,000 levels deep", "a: " + "[" * 200_000, False, None),
    ("alias explosion", ALIASES, False, None),
]


def main() -> None:
    print(f"Milliseconds of processor time, {RUNS} runs\n{'':28}{'first':>9}{'median':>9}{'target':>9}")
    missed = []
    for name, text, valid, target in INPUTS:
        source, times = text.encode(), []
        for _ in range(RUNS):
            start = time.process_time()
            errors = validate(source, DEFAULT_VERSION).errors
            times.append(1000 * (time.process_time() - start))
            if valid == bool(errors):
                sys.exit(f"{name}: wrong result: {errors}")
        median = statistics.median(times)
        print(f"{name:28}{times[0]:9.1f}{median:9.1f}{target or '':>9}")
        if target and median > target:
            missed.append(name)
    if missed:
        sys.exit(f"Too slow: {', '.join(missed)}")


if __name__ == "__main__":
    main()
