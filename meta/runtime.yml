---
# Tested with ansible-core 2.19. Earlier versions template untrusted strings; later ones are not locked out.
requires_ansible: ">=2.19.0"
