---
argument_specs:
  main:
    short_description: Copy an image to the nodes
    description: >-
      Copies an image of the Docker engine, or an archive, to the nodes that lack it. Run it in one play on all nodes.
    author: The Stowage maintainers
    examples: |
      - name: Copy an image to the inventory's nodes
        hosts: kube_control_plane:kube_node
        gather_facts: false
        vars:
          stowage_image: web:1
        roles:
          - role: stowage.kubeadm.load_image
    options:
      stowage_image:
        description: An image's name, or the path of an archive on the controller. It must be set.
        type: str
      stowage_nodes:
        description: Only these nodes. By default all.
        type: list
        elements: str
        default: []
