"""Gets posts and cards from the outbox to the platforms."""
