"""Minecraft Java regions and block states."""
