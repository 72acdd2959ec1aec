"""Stage 4: the space of the other terms, the noise, and the projection that removes them."""
