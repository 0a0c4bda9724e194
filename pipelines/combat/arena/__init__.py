"""Entities in a world, whose buttons start chains of interactions."""
