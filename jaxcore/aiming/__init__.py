"""What an entity looks at: a block, or another entity."""
