"""Work on saved worlds of any size, a region at a time, in this process or on workers."""
