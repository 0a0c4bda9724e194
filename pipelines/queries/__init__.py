"""Collision and aiming from the host."""
