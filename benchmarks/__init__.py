"""Measures voxjax beside its peers. See docs/performance.md."""
