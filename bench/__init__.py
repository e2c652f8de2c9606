"""A lab with a real kube-scheduler, and the benchmarks that run in it."""
