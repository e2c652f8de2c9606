"""Each job timed beside a baseline of plain docker and kubeadm commands."""
