"""Slow, plain versions of the kernels, sharing no code with them, for tests to compare against."""
