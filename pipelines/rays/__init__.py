"""The ray grid, casts, sensors and surveys."""
