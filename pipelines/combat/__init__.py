"""Melee selection, trigger volumes, interactions, and the arena that runs them."""
