"""Trigger volumes: their index, and the events of entering and leaving them."""
