"""The `voxjax` command."""
