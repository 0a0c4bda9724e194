"""What every other layer leans on: errors, files that are replaced whole, threads and progress."""
