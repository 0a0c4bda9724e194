"""Our own store: a world as a zarr v3 group. `docs/store.md` sets out the format."""
