"""Blocks, shapes, boxes, and the sparse sections that hold them."""
