"""Calculations of light, heights, and what is out of date."""
