"""Tells when a page's HTML is not what a person ends up seeing."""

import re
from contextlib import suppress
from urllib.parse import urldefrag, urljoin

from bot.pages.html import Document, attribute, shows_more_than, visible_text

SHORT_TEXT = 600  # characters; menus and a footer around an empty frame come to about this much
MAX_REFRESH_SECONDS = 10  # a later refresh is not a redirect

_REFRESH = re.compile(
    r"""\s*(\d*)[\d.]*\s*(?:[;,\s]\s*(?:url\s*=\s*)?["']?(.*?)["']?\s*)?""",
    re.IGNORECASE | re.DOTALL,
)
_PLACEHOLDER = re.compile(
    r"(?im)^[^\w\n]*(?:(?:loading|please wait|chargement|cargando|carregando|caricamento"
    r"|wird geladen"
    r"|laden|lädt|загрузка|加载中|読み込み中)(?:[^\n\d]{0,30}(?:\.\.|…|wait))?|\{\{.*\}\})[^\w\n]*$"
)
_WANTS_SCRIPTS = re.compile(
    r"(?i)(?:enable|requires?|needs?|turn on|activate|without)\b.{0,30}\bjavascript"
    r"|javascript\b.{0,20}\b(?:required|disabled|enabled|needed)"
)
_MOUNTS = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #react-root, #svelte, #main, #content, main,"
    " app-root, [ng-view], [ui-view], [data-reactroot]"
)
_APP_MOUNTS = "#root, #app, #__next, #__nuxt, #___gatsby, app-root"
_CHALLENGE = re.compile(
    r"(?im)^\W*(?:just a moment|attention required|access (?:to this page has been )?denied"
    r"|(?:403 )?forbidden\W*$|robot (?:check|or human)|are you a (?:robot|human)"
    r"|pardon our interruption|request (?:unsuccessful|rejected|blocked)|checking your browser"
    r"|(?:please )?(?:verify|confirm|verifying) (?:that )?you(?:'re| are) (?:a )?(?:human|not a)"
    r"|(?:sorry, )?you(?:'ve| have) been blocked|making sure you're not a bot"
    r"|enter the characters you see|(?:human|bot) verification|captcha\W*$)"
)


def has_scripts(document: Document) -> bool:
    kinds = (attribute(script, "type").lower() for script in document.css("script"))
    return any(kind in ("", "module") or "script" in kind for kind in kinds)


def is_placeholder(text: str) -> bool:
    return not _PLACEHOLDER.sub("", text).strip()


def is_still_loading(text: str) -> bool:
    """Whether a short text has a line that only stands in for what is to come."""
    return len(text) < SHORT_TEXT and bool(_PLACEHOLDER.search(text))


def is_drawn_by_scripts(document: Document) -> bool:
    if not has_scripts(document) or shows_more_than(document.body, 4 * SHORT_TEXT):
        return False
    is_short = len(text := visible_text(document.body)) < SHORT_TEXT
    mounts = document.css(_MOUNTS if is_short else _APP_MOUNTS)
    is_frame = bool(mounts) and any(is_placeholder(visible_text(each)) for each in mounts)
    if not is_short:
        return is_frame and len(text) < 4 * SHORT_TEXT
    warnings = " ".join([text, *(each.text() for each in document.css("noscript"))])
    return bool(
        is_frame
        or not text
        or is_still_loading(text)
        or _WANTS_SCRIPTS.search(warnings)
        or _fills_an_empty_element(document)
    )


def _fills_an_empty_element(document: Document) -> bool:
    """A script that is not in the page may fill any element that has an id."""
    code = " ".join(script.text() for script in document.css("script"))
    boxes = document.css("div, span, p, ul, ol, section, table, tbody, h1, h2")
    empty = [attribute(box, "id") for box in boxes if not box.text().strip()]
    is_loaded = any(empty) and document.css_first("script[src]")
    is_filled = empty and re.search(r"inner(HTML|Text)|textContent|\.(append|html\(|text\()", code)
    return bool(is_loaded or is_filled or re.search(r"document\.(write|body\.(inner|app))", code))


def is_challenge(text: str) -> bool:
    """Whether it is a page that keeps robots out. Some are served with status 200."""
    return len(text) < 3 * SHORT_TEXT and bool(_CHALLENGE.search("\n".join(text.split("\n")[:4])))


def refresh_of(document: Document, header: str, url: str) -> str | None:
    """The other address to which the page at `url` sends a browser at once."""
    tags = document.css("meta[http-equiv=refresh i]:not(noscript *)")
    for value in (header, *(attribute(tag, "content") for tag in tags)):
        if (found := _REFRESH.fullmatch(value)) and found[2]:
            with suppress(ValueError):
                target = urldefrag(urljoin(url, found[2])).url
                is_soon = float(found[1] or 0) <= MAX_REFRESH_SECONDS
                return target if is_soon and target != urldefrag(url).url else None
    return None
