---
argument_specs:
  main:
    short_description: Copy an image to the nodes
    description: Copies an image of the Docker engine, or an archive, to the nodes that lack it.
    author: The Stowage maintainers
    options:
      stowage_image:
        description: An image's name, or the path of an archive on the controller. It must be set.
        type: str
      stowage_nodes:
        description: Only these nodes. By default all.
        type: list
        elements: str
        default: []
