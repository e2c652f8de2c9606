"""Where a cluster's pods are, shown to people."""
