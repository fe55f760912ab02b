"""Clips long output to its head and tail, and keeps the whole in a file that the agent can read."""

import hashlib
from pathlib import Path

from bot.markup import clip

OUTPUT_SIZE = 16_000  # characters that the model is shown
FILES_KEPT = 50  # for each workspace


def fit(text: str, limit: int, folder: Path) -> str:
    if len(text) <= limit:
        return text
    return clip(text, limit, f"; the whole is in {keep(text.encode(), '.txt', folder)}")


def keep(content: bytes, suffix: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
    path.write_bytes(content)
    for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-FILES_KEPT]:
        old.unlink()
    return path
