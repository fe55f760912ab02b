"""Reads an HTML page, for a probe or for the model."""

from msgspec.structs import replace

from bot.pages import article, selectors, symptoms
from bot.pages.aspects import Extract, narrowed
from bot.pages.html import Document, Node, attribute, parse, title_of, visible_text
from bot.pages.page import Page, markup
from bot.readings import Aspect, Content, Offer, View
lazy from bot.pages.ignored import is_selector
lazy from bot.pages.offers import structured_offer
lazy from bot.pages.shown_offers import price_hint, price_in, with_labelled


def for_probe(page: Page, view: View) -> Extract:
    document = parse(markup(page))
    body = visible_text(document.body)
    whole = replace(
        _symptoms(page, document), content=Content(f"{title_of(document)}\n{body}".strip())
    )
    if whole.refresh:
        return whole
    if symptoms.is_challenge(whole.content.text):
        return Extract(problem="It shows a page that keeps robots out.")
    may_be_drawn = not page.is_rendered and symptoms.has_scripts(document)
    language = attribute(document.root, "lang") if document.root else ""
    offer = Offer() if view.select else structured_offer(document, language)
    is_cut = _remove_ignored(document, view)
    if view.select:
        content = _selected(document, view, language)
        found = narrowed(content, view, language)
        if page.is_rendered and symptoms.is_still_loading(found.content.text):
            return Extract(problem="The page never finishes loading.")
        is_missing = bool(found.problem or symptoms.is_placeholder(found.content.text))
        return replace(
            found, needs_browser=may_be_drawn and is_missing, is_frame=whole.needs_browser
        )
    text = (
        f"{title_of(document)}\n{visible_text(document.body)}".strip()
        if is_cut
        else whole.content.text
    )
    is_for_offer = view.aspect is not Aspect.TEXT
    shown = with_labelled(offer, document, language) if is_for_offer else offer
    found = narrowed(Content(text, offer=shown, is_markup=True), view, language)
    if is_for_offer and offer and not found.problem:
        return found
    if found.problem and view.aspect is Aspect.PRICE:
        found = replace(found, problem=found.problem + price_hint(document, language))
    if not body:
        found = Extract(problem="The page is blank.")
    elif page.is_rendered and symptoms.is_still_loading(body):
        found = Extract(problem="The page never finishes loading.")
    needs_browser = whole.needs_browser or (may_be_drawn and bool(found.problem))
    return replace(found, needs_browser=needs_browser, is_frame=whole.needs_browser)


def for_reading(page: Page) -> Extract:
    document = parse(markup(page))
    found = _symptoms(page, document)
    return replace(found, content=Content(article.for_model(document, page.url)))


def _symptoms(page: Page, document: Document) -> Extract:
    if page.is_rendered:
        return Extract()
    return Extract(
        refresh=symptoms.refresh_of(document, page.headers.get("refresh", ""), page.url),
        needs_browser=symptoms.is_drawn_by_scripts(document),
    )


def _remove_ignored(document: Document, view: View) -> bool:
    """Emptied, not removed, so that `--select` still counts its way to the same element."""
    found = [selectors.in_html(document, each) for each in view.ignore if is_selector(each)]
    parts = [part for matches in found for part in matches if not isinstance(part, str)]
    for child in [child for part in parts for child in part.iter(include_text=True)]:
        child.decompose(recursive=False)
    return bool(parts)


def _selected(document: Document, view: View, language: str) -> Content | None:
    if not (found := selectors.in_html(document, view.select)):
        return None
    text = "\n".join(_text_of(each) for each in found).strip()
    offer = price_in(found, language) if view.aspect is Aspect.PRICE else Offer()
    return Content(text, offer=offer, is_markup=True)


def _text_of(part: Node | str) -> str:
    if isinstance(part, str):
        return " ".join(part.split())
    return visible_text(part) or attribute(part, "content") or attribute(part, "value")
