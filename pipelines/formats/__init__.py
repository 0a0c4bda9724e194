"""Readers of world files. They know nothing of the kernels."""
