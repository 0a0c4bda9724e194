"""Turns the shapes of blocks into the convex pieces that the kernels take."""
