---
- op: add
  path: /spec/containers/0/command/-
  value: --event-ttl=3h
