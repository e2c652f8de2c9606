---
argument_specs:
  main:
    short_description: List Services with URLs that work from the controller
    description: Prints each Service's ports and URLs. Run it in one play on the control-plane nodes.
    author: The Stowage maintainers
    examples: |
      - name: Check that a Service exists, and work out its URL
        hosts: kube_control_plane
        gather_facts: false
        vars:
          stowage_service: kube-system/kube-dns
        roles:
          - role: stowage.kubeadm.services
    options:
      stowage_service:
        description: Only this Service, as C(namespace/name).
        type: str
      services_access:
        description: >-
          How a container cluster's Services are reached. C(direct) uses container addresses, and C(loopback)
          publishes each port on 127.0.0.1. C(auto) is direct where the engine runs on the controller's own kernel.
        type: str
        choices: [auto, direct, loopback]
        default: auto
