"""Inner loops, and the file events that wake them."""
