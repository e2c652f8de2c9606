---
argument_specs:
  main:
    short_description: Judge a scheduler configuration file
    description: Judges a file as kube-scheduler of C(kube_version) would, with no cluster.
    author: The Stowage maintainers
    options:
      stowage_config_file:
        description: The KubeSchedulerConfiguration on the controller. It must be set.
        type: path
