"""Casts a file of rays through a saved world, when neither need fit in memory."""
