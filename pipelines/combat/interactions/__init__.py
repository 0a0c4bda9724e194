"""Hytale's interaction assets: loading them, compiling them and running their chains."""
