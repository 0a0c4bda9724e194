"""The world, its edits, a read-only view of it, and the manager of its light."""
