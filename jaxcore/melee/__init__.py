"""Volumes of attack against hitboxes, and the arithmetic of charges and guards."""
