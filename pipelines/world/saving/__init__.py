"""Writes a world's edits back into the Minecraft save that it was opened from."""
