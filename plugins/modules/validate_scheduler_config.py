"""Documentation only: the action plugin of the same name does the work."""

from __future__ import annotations

DOCUMENTATION = r"""
module: validate_scheduler_config
short_description: Validate a KubeSchedulerConfiguration without a cluster
version_added: 0.1.0
author: The Stowage maintainers
description:
  - Says whether kube-scheduler of a given version accepts a configuration, and lists every error at once.
  - Also gives advice on a configuration that is accepted but does not do what its author meant.
  - Runs on the controller. It needs no cluster, no connection to the host and no Kubernetes program.
options:
  path:
    description:
      - A YAML or JSON file on the controller, which may be encrypted with Ansible Vault. It is not templated.
      - A relative path is looked for in the working directory, then where M(ansible.builtin.copy) looks.
      - Give either this or O(config).
    type: str
  config:
    description:
      - The whole configuration as a mapping. Strings that stand where a number or boolean belongs are converted.
      - A string is validated as the text of a file, such as a template's output, with no conversion.
    type: raw
  kube_version:
    description:
      - The scheduler's version, 1.25.0 or later, with or without the C(v).
      - A version newer than the collection is validated by the newest rules, and unknown names become advice.
    type: str
    default: 1.34.3
  extra_plugins:
    description: The names of the plugins that a custom scheduler image adds. Their args are not checked.
    type: list
    elements: str
    default: []
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
  diff_mode:
    description: Reports changes in diff mode.
    support: N/A
    details: It changes nothing.
notes:
  - The verdict assumes default feature gates. Advice assumes the flags that kubeadm gives the scheduler.
  - It does not check that files named in the configuration exist on the nodes.
  - It refuses a file over 1 MiB, nested deeper than 64 levels, or whose aliases expand to over 100,000 values.
"""

EXAMPLES = r"""
- name: Check a file before it goes to a cluster
  stowage.kubeadm.validate_scheduler_config:
    path: scheduler.yaml
    kube_version: 1.31.4

- name: Check a configuration for a custom image, and fail on blocking advice too
  stowage.kubeadm.validate_scheduler_config:
    config:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
      profiles:
        - schedulerName: default-scheduler
          plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}
    extra_plugins: [Coscheduling]
  register: verdict
  failed_when: (verdict.errors + verdict.advice) | selectattr('blocking') | length > 0
"""

RETURN = r"""
errors:
  description: Why the scheduler would refuse the configuration. The task fails unless this is empty.
  returned: always
  type: list
  elements: dict
  contains: &finding
    path:
      description: The field. Empty when the finding is about the whole file.
      type: str
      sample: profiles[0].plugins.score.enabled[0].name
    message:
      description: What is wrong or would happen and, where it is evident, the fix.
      type: str
      sample: there is no plugin "NodeResourceFit". Did you mean NodeResourcesFit?
    line:
      description: The line in the file, or null when there is none.
      type: int
    blocking:
      description: Whether the file would stop the scheduler or leave pods Pending. Always V(true) for an error.
      type: bool
advice:
  description: What the scheduler accepts, though it is probably not what was meant.
  returned: always
  type: list
  elements: dict
  contains: *finding
"""
