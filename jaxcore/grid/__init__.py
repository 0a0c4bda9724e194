"""A world as a JAX value: how it is laid out, made, edited and read."""
