"""The C++ kernels for the CPU, and their loader."""
