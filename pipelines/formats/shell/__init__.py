"""LegacyShell's maps and block models."""
