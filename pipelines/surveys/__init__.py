"""Questions in bulk, whose rays are made a tile at a time and never all kept."""
