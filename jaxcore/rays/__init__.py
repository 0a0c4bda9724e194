"""Rays through a grid of blocks."""
