"""Reads a page as a browser would show it. Only a page that needs a browser is given one."""

from collections.abc import Callable

from bot import child_process
from bot.errors import Refusal
from bot.pages.aspects import Extract
from bot.pages.page import Page
from bot.tools.web.visit import FetchError, Visit
lazy from bot.tools.web import browser, chromium

MAX_REFRESHES = 5


async def read_page(
    visit: Visit, page: Page, extract: Callable[[Page], Extract], *, in_background: bool = False
) -> tuple[Page, Extract]:
    """Returns the page on which it ends up, with what `extract` makes of that in a child."""

    async def parse(page: Page) -> Extract:
        try:
            return await child_process.call(extract, page, in_background=in_background)
        except Refusal as refusal:
            raise FetchError(refusal.cause) from None

    for _ in range(MAX_REFRESHES + 1):
        found = await parse(page)
        if page.status >= 400:
            return page, found
        if not found.refresh:
            break
        page = await visit.get(found.refresh)
    else:
        raise FetchError(f"Cannot fetch {visit.url}: more than {MAX_REFRESHES} refreshes.")
    if not found.needs_browser:
        return page, found
    if not (program := chromium.find()):
        is_unsure = found.problem and not found.is_frame
        cause = f"{found.problem} Scripts may draw it" if is_unsure else "Scripts draw this page"
        raise FetchError(f"{cause}, and keepat needs Chromium to run them. {chromium.HOW_TO_GET}")
    page = await browser.render(program, visit, page)
    return page, await parse(page)
