"""Goals: their turns, the proof that they are done, the receipt and undo."""
