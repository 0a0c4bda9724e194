"""Worlds in real coordinates: meshes, point clouds, height rasters and occupancy maps."""
