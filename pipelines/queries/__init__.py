"""Movers and aiming from the host, as plain functions of a grid."""
