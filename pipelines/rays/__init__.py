"""Rays on the host: the grid that they march through, batching, and ray files."""
