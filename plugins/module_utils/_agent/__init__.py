"""The node agent: a small service on each node that Stowage builds. The kernel carries the traffic; this steers it."""
