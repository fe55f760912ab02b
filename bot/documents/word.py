"""Reads a .docx as text, with its headings, lists, tables, links, notes and comments."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

_EXTRAS = re.compile(r"word/(header|footer|footnotes|endnotes|comments)\d*\.xml")
# Deleted text, a second copy of a drawing for old programs, and properties such as tab stops.
_UNSEEN = ("del", "moveFrom", "Fallback", "pPr")
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def text_of(content: bytes) -> str:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        main = next(n for n in archive.namelist() if re.fullmatch(r"word/document\d*\.xml", n))
        reader = _Reader(archive, main)
        sections = ["\n".join(reader.lines(reader.part(main)))]
        for extra in filter(None, map(_EXTRAS.fullmatch, sorted(archive.namelist()))):
            text = "\n".join(reader.lines(reader.part(extra[0])))
            sections.append(text and f"[{extra[1].title()}]\n{text}")
    return "\n\n".join(dict.fromkeys(filter(None, sections)))


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _attribute(element: Element | None, name: str = "val") -> str:
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, main: str) -> None:
        self._archive = archive
        links = self.part(main.replace("word/", "word/_rels/") + ".rels")
        self._links = {link.get("Id"): link.get("Target", "") for link in links}
        self._styles = {_attribute(each, "styleId"): each for each in self.part("word/styles.xml")}
        numbering = self.part("word/numbering.xml")
        shapes = {_attribute(each, "abstractNumId"): each for each in numbering}
        self._lists = {
            _attribute(each, "numId"): shapes.get(_attribute(each.find("{*}abstractNumId")))
            for each in numbering.iterfind("{*}num")
        }
        self._counts: dict[str, Counter[int]] = {}

    def part(self, name: str) -> Element:
        is_there = name in self._archive.NameToInfo
        return fromstring(self._archive.read(name)) if is_there else Element("missing")

    def lines(self, parent: Element) -> Iterator[str]:
        for child in parent:
            if (name := _name(child)) == "p":
                if text := self._inline(child).strip():
                    yield self._marker(child) + text
            elif name == "tr":
                yield f"| {' | '.join(self._cells(child))} |"
            elif name in ("footnote", "endnote"):
                yield from (f"[{_attribute(child, 'id')}] {line}" for line in self.lines(child))
            elif name not in _UNSEEN:
                yield from self.lines(child)

    def _cells(self, parent: Element) -> Iterator[str]:
        for child in parent:
            if _name(child) == "tc":
                yield " ".join(self.lines(child)).replace("\n", " ")
                yield from [""] * (int(_attribute(child.find("{*}tcPr/{*}gridSpan")) or 1) - 1)
            else:
                yield from self._cells(child)

    def _inline(self, element: Element) -> str:
        name = _name(element)
        if name == "t":
            return element.text or ""
        if name in _UNSEEN or name in _CHARACTERS:
            return _CHARACTERS.get(name, "")
        if name == "txbxContent":
            return "\n".join(["", *self.lines(element), ""])
        if name in ("footnoteReference", "endnoteReference"):
            return f"[{_attribute(element, 'id')}]"
        text = "".join(map(self._inline, element))
        link = self._links.get(_attribute(element, "id"), "") if name == "hyperlink" else ""
        return f"{text} <{link}>" if link and link != text else text

    def _marker(self, paragraph: Element) -> str:
        """What Word draws before a paragraph: a list's bullet or number. A heading gets `#`."""
        style = self._styles.get(_attribute(paragraph.find("{*}pPr/{*}pStyle")), paragraph)
        heading = re.fullmatch(r"(?i)heading (\d)", _attribute(style.find("{*}name")))
        marker = f"{'#' * int(heading[1])} " if heading else ""
        for source in (paragraph, style):
            if (item := source.find("{*}pPr/{*}numPr")) is not None:
                level = int(_attribute(item.find("{*}ilvl")) or 0)
                return marker + self._number(_attribute(item.find("{*}numId")), level)
        return marker

    def _number(self, list_id: str, level: int) -> str:
        shape = self._lists.get(list_id)
        levels = [] if shape is None else shape.findall("{*}lvl")
        if level >= len(levels):
            return ""
        if _attribute(levels[level].find("{*}numFmt")) == "bullet":
            return f"{'  ' * level}- "
        counts = self._counts.setdefault(list_id, Counter())
        counts[level] += 1
        for deeper in range(level + 1, len(levels)):
            counts[deeper] = 0

        def numeral(found: re.Match[str]) -> str:
            index = min(int(found[1]) - 1, level)
            start = int(_attribute(levels[index].find("{*}start")) or 1)
            form = _attribute(levels[index].find("{*}numFmt"))
            return _numeral(start + max(counts[index], 1) - 1, form)

        pattern = _attribute(levels[level].find("{*}lvlText"))
        return f"{'  ' * level}{re.sub(r'%([1-9])', numeral, pattern)} "


def _numeral(number: int, form: str) -> str:
    text = str(number)
    if form.endswith("Letter"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman") and number < 40:
        units = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
        text = "x" * (number // 10) + units[number % 10]
    return text.upper() if form.startswith("upper") else text
