"""`keepat setup`, the guided first run."""
