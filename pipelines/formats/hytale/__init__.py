"""Hytale regions and block assets."""
