"""Checks and times the kernels on whatever device is present."""
