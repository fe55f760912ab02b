"""The files that runs and a person both write, and the person's edits that must never be lost."""

NAMES = ("notes.txt", "plan.txt", "deep/er/data.txt", "tool.sh")


class SharedFiles:
    def __init__(self):
        self.folders = []
        self.edits = {}  # by path: the person's text, until a run writes there. None if deleted.

    def write(self, folder, dice, text, *, is_protected=False):
        if folder not in self.folders:
            self.folders.append(folder)
        path = folder / dice.choice(NAMES)
        if text := text if dice.random() < 0.8 else None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        elif path.exists():
            path.unlink()
        else:
            return None
        self.edits.pop(path, None)
        if is_protected:
            self.edits[path] = text
        return path

    def lost(self):
        def text_of(path):
            return path.read_text() if path.exists() else None

        return [path.name for path, text in self.edits.items() if text and text_of(path) != text]
