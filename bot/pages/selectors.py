"""Picks parts of a document: by CSS or XPath from markup, and by JMESPath from JSON."""

import re
from contextlib import suppress
from typing import Any
lazy import json

lazy import cssselect
lazy import jmespath
lazy from lxml import etree
lazy from selectolax.lexbor import SelectolaxError

from bot.errors import Refusal
lazy from bot.pages.html import Document, Node

MAX_CHARACTERS = 500
_XPATH = re.compile(r"(?i)xpath\d?:|\(*\.?/|(?:count|string|normalize-space|concat|sum)\(\(*\.?/")
_INDEX = "data-keepat-index"


def is_xpath(select: str) -> bool:
    return bool(_XPATH.match(select))


def is_css(select: str) -> bool:
    with suppress(cssselect.SelectorError, RecursionError):
        return bool(cssselect.HTMLTranslator().css_to_xpath(select))
    return False


def check_select(select: str) -> None:
    if len(select) <= MAX_CHARACTERS:
        if is_xpath(select) or is_css(select):
            return
        with suppress(ValueError, RecursionError):
            jmespath.compile(select)
            return
    cause = f"{select[:MAX_CHARACTERS]} is neither a CSS selector, an XPath nor a JMESPath."
    raise Refusal(cause, "--select .price, --select //h1, or --select jobs[0].status")


def in_html(document: Document, select: str) -> list[Node | str]:
    """An XPath can also give texts and attributes' values."""
    with suppress(SelectolaxError):
        if not is_xpath(select) and (matches := document.css(select)):
            return list(dict.fromkeys(matches))
    # lxml has XPath and `:contains`, but does not parse as browsers do. So it gets a copy of the
    # parsed document, with numbers that lead back to the original.
    nodes = document.css("*")
    for index, node in enumerate(nodes):
        node.attrs[_INDEX] = str(index)
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    copy = etree.fromstring((document.html or "").encode(), parser)
    if not (found := _in_tree(copy, select, is_html=True)):
        etree.strip_tags(copy, "tbody")  # the page's source may not have the ones that were added
        found = _in_tree(copy, select, is_html=True)
    return [
        each if isinstance(each, str) else nodes[int(each.get(_INDEX))]
        for each in found
        if isinstance(each, str) or each.get(_INDEX)
    ]


def in_xml(text: str, select: str, ignore: list[str]) -> list[str]:
    """The text of each match, or of the whole. Namespaces are dropped, so that none is needed."""
    parser = etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False)
    root = None
    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(text.lstrip().encode(), parser)
    if root is None:
        return []
    for element in root.iter(etree.Element):
        element.tag = re.split("[}:]", element.tag)[-1]
    for part in (part for each in ignore for part in _in_tree(root, each)):
        if not isinstance(part, str):
            part.clear(keep_tail=True)
    found = _in_tree(root, select) if select else [root]
    texts = ([each] if isinstance(each, str) else each.itertext() for each in found)
    return ["\n".join(" ".join(part.split()) for part in parts if part.strip()) for parts in texts]


def _in_tree(root: Any, select: str, *, is_html: bool = False) -> list[Any]:
    translator = cssselect.HTMLTranslator if is_html else cssselect.GenericTranslator
    try:
        path = re.sub(r"(?i)^xpath\d?:", "", select)
        found = root.xpath(path if is_xpath(select) else translator().css_to_xpath(select))
    except cssselect.SelectorError:
        raise Refusal(f"The answer is not JSON, and {select} is not a CSS selector.") from None
    except etree.XPathError as error:
        raise Refusal(f"{select} does not work as an XPath: {error}.") from None
    if isinstance(found, list):
        return [str(each) if isinstance(each, str) else each for each in found]
    return [f"{found:.15g}" if isinstance(found, float) else str(found)] if found != "" else []


def in_json(document: Any, select: str) -> str | None:
    try:
        found = jmespath.search(select, document)
    except (ValueError, TypeError) as error:
        cause = f"The answer is JSON, and {select} does not work as a JMESPath: {error}"
        raise Refusal(cause) from None
    if found is None:
        # A field that is there and null is a value: a CI run's conclusion, until it ends.
        outer, _, key = select.strip().rpartition(".")
        with suppress(ValueError):
            parent = jmespath.search(outer or "@", document)
            return "null" if isinstance(parent, dict) and key in parent else None
        return None
    return found if isinstance(found, str) else format_json(found)


def without_field(document: Any, path: str, above: str = "") -> Any:
    """JSON without the fields whose dotted path ends in `path`, such as `updated_at`."""
    if isinstance(document, list):
        return [without_field(each, path, above) for each in document]
    if not isinstance(document, dict):
        return document
    ending = "." + re.sub(r"\[\*?\]", "", path).lstrip("$.")
    kept = (key for key in document if not f"{above}.{key}".endswith(ending))
    return {key: without_field(document[key], path, f"{above}.{key}") for key in kept}


def format_json(value: Any) -> str:
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)
