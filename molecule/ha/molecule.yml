---
# Three control-plane nodes behind HAProxy, which start with the stock scheduler.
scenario:
  name: ha
