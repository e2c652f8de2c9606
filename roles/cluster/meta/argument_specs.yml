---
argument_specs:
  main:
    short_description: Make hosts a kubeadm cluster
    description: >-
      Prepares each host, runs kubeadm init and join, waits for the pod network and DNS, and saves the kubeconfig. Run
      it in one play on all nodes.
    author: The Stowage maintainers
    examples: |
      - name: Make the inventory's SSH hosts a cluster
        hosts: kube_control_plane:kube_node
        gather_facts: false
        vars:
          cluster_name: prod
          kube_version: 1.34.3
        roles:
          - role: stowage.kubeadm.cluster
    options:
      kube_version:
        description: >-
          The Kubernetes version, with or without the C(v). By default what already runs, else 1.34.3 from C(built) and
          1.35.9 from C(upstream).
        type: str
      kube_source:
        description: >-
          Where programs and images come from. By default C(built) for containers on x86-64, and C(upstream) for
          other containers and for SSH hosts. Fixed at creation.
        type: str
        choices: [built, upstream]
      kube_download_url:
        description: For C(upstream), the site that has C(release/vVERSION/bin/linux/ARCH/kubeadm) and its C(.sha256).
        type: str
        default: https://dl.k8s.io
      kube_image_repo:
        description: The registry and path of the control plane's images. Fixed at creation.
        type: str
        default: registry.k8s.io
      kube_pods_subnet:
        description: The pods' address range. Each node gets a /24 of it. Fixed at creation.
        type: str
        default: 10.244.0.0/16
      kube_service_addresses:
        description: The Services' address range. Fixed at creation.
        type: str
        default: 10.96.0.0/16
      kube_network_plugin:
        description: The pod network. The built-in one enforces no NetworkPolicy. Fixed at creation.
        type: str
        choices: [builtin, none]
        default: builtin
      kube_network_manifests:
        description: >-
          Manifest files on the controller that are applied once the control plane is up, such as a pod network's.
        type: list
        elements: path
        default: []
      loadbalancer_apiserver:
        description: >-
          For SSH hosts, the C(address) and C(port) of your own load balancer in front of the API servers. By default
          each node uses the built-in endpoint. Fixed at creation.
        type: dict
      kubeconfig_merge:
        description: >-
          Also put the cluster into your own kubeconfig. A container cluster becomes the current context; one on SSH
          hosts never does.
        type: bool
        default: true
      ip:
        description: Per host. The node's address. By default that of the interface with the default route.
        type: str
      node_tunnel:
        description: >-
          Per host. An outside worker joins a container cluster through WireGuard. Fixed once it has been set up.
        type: bool
        default: false
      node_tunnel_address:
        description: >-
          Per host. The IPv4 address or the name at which the tunnel reaches the machine. By default the one that SSH
          uses.
        type: str
      node_tunnel_port:
        description: Per host. The machine's UDP port for the tunnel.
        type: int
        default: 51820
      node_labels:
        description: Per host. The node's labels. One that an earlier run set, and that is no longer here, is removed.
        type: dict
        default: {}
      node_taints:
        description: Per host. The node's taints, each as C(KEY=VALUE:EFFECT). They are kept in step as labels are.
        type: list
        elements: raw
        default: []
      kubelet_extra_args:
        description: Per host. More flags for the kubelet, such as C(--max-pods=200). A change restarts it.
        type: list
        elements: str
        default: []
      kubeadm_cluster_configuration:
        description: >-
          Laid over kubeadm's ClusterConfiguration when the cluster is created. Mappings are merged and lists joined.
          C(extraArgs) may be a mapping or a list, whatever the version.
        type: dict
        default: {}
      kubeadm_kubelet_configuration:
        description: Laid over the KubeletConfiguration when the cluster is created.
        type: dict
        default: {}
      kubeadm_kube_proxy_configuration:
        description: Laid over the KubeProxyConfiguration when the cluster is created.
        type: dict
        default: {}
      kubeadm_init_configuration:
        description: Laid over the InitConfiguration of the first node.
        type: dict
        default: {}
      kubeadm_join_configuration:
        description: Per host. Laid over the JoinConfiguration when the node joins.
        type: dict
        default: {}
      kubeadm_patches_dir:
        description: A folder of kubeadm patches on the controller, used by init, join and upgrade.
        type: path
      registry_mirrors:
        description: >-
          Mirrors by registry: each key is a registry such as C(docker.io), and each value a list of URLs.
        type: dict
        default: {}
      http_proxy:
        description: The proxy of containerd, the kubelet and apt. Container nodes get the controller's by default.
        type: str
      https_proxy:
        description: As C(http_proxy), for HTTPS.
        type: str
      no_proxy:
        description: What is reached without the proxy. The cluster's own ranges and names are added.
        type: str
      cluster_timeout:
        description: Seconds to wait for a node to become Ready, and again for DNS.
        type: int
        default: 300
