"""Red, green, blue and sky light over batches of sections."""
