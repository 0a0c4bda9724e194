"""The one door to the device: it checks, pads, batches, uploads and shards arrays."""
