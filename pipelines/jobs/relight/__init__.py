"""Relights a saved world and writes it back."""
