---
argument_specs:
  main:
    short_description: Supply nodes as Docker containers
    description: >-
      Builds the node images, and creates and starts the containers of the cluster's container nodes. Run it in one
      play on all nodes, after the role C(target).
    author: The Stowage maintainers
    examples: |
      - name: Find the cluster
        hosts: all:localhost
        gather_facts: false
        roles:
          - role: stowage.kubeadm.target

      - name: Create and start the containers
        hosts: kube_control_plane:kube_node
        gather_facts: false
        roles:
          - role: stowage.kubeadm.container_nodes
    options:
      container_base_image:
        description: >-
          A Debian 13 image to build nodes on. If the engine lacks the default one, a Debian controller bootstraps the
          system from packages, and others pull it.
        type: str
        default: debian:trixie-slim
      container_offline:
        description: >-
          Container nodes send nothing beyond the cluster's own network. By default C(STOWAGE_OFFLINE) in the
          environment, else false. Fixed at creation.
        type: bool
      container_subnet:
        description: >-
          The subnet of the cluster's Docker network, a /25 or larger. By default Docker picks one. Fixed at creation.
        type: str
      container_api_address:
        description: The host address on which the API server is published. Fixed at creation.
        type: str
        default: 127.0.0.1
      container_api_port:
        description: The host port on which the API server is published. By default a free one. Fixed at creation.
        type: int
      container_env:
        description: Per host. Environment variables of the node and its services. Changing it needs a new container.
        type: dict
        default: {}
      container_mounts:
        description: >-
          Per host. Paths of the host to mount, each as C(SOURCE:/TARGET) or C(SOURCE:/TARGET:ro). Changing it needs a
          new container.
        type: list
        elements: str
        default: []
      container_ports:
        description: >-
          Per host. Ports to publish, each as C([ADDRESS:]HOST_PORT:NODE_PORT[/udp]), on 127.0.0.1 unless an address
          is given. Changing it needs a new container.
        type: list
        elements: str
        default: []
      container_cpus:
        description: >-
          Per host. The CPUs that the scheduler may give out on the node, such as C(2) or C(500m). At most the
          machine's.
        type: str
      container_memory:
        description: Per host. The memory that pods on the node may have, such as C(4Gi). At most the machine's.
        type: str
      container_load_balancer:
        description: Give Services of type LoadBalancer an address on the cluster's Docker network.
        type: bool
        default: true
      container_storage_class:
        description: Add a default StorageClass, C(standard), if the cluster has none.
        type: bool
        default: true
