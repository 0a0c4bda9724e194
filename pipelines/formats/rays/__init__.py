"""Files of rays and of hits, read and written a batch at a time."""
