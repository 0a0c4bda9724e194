"""Writes light into a saved world: a task for each region, and the job that publishes them."""
