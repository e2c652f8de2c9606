"""The cluster, as a node sees it through the API server and etcd."""
