---
# Three control-plane nodes and two workers, upgraded by one minor version while they serve.
scenario:
  name: upgrade
  test_sequence: [destroy, converge, verify, destroy]
verifier:
  options:
    s: true
