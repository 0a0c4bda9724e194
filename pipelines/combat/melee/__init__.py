"""Selectors: what a swing, a blast or a beam picks among entities and blocks."""
