---
argument_specs:
  main:
    short_description: Remove a cluster
    description: >-
      Removes a container cluster's containers, volumes, network, folder and context. Resets SSH hosts that Stowage
      set up.
    author: The Stowage maintainers
    options:
      stowage_confirm:
        description: The cluster's name. SSH hosts are reset only with it.
        type: str
