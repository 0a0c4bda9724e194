"""Players, points and grenades against the blocks of a grid."""
