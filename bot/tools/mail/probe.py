"""The probe `mail QUERY`, whose items are the messages that have arrived since its last look."""

from bot import child_process
from bot.authority import Exposure
from bot.config import MailConfig
from bot.readings import Content, Item, Reading, Version
from bot.tools.context import ToolContext
from bot.tools.mail import mailbox, message, query

SHOWN_AT_FIRST = 5
MAX_NEW = 50  # at one look; the rest come at the next
# A server may index a message some time after it arrives, so the latest are searched again.
SEARCHED_AGAIN = 200


async def read(
    ctx: ToolContext, account: MailConfig, text: str, folder_name: str, cursor: str
) -> Reading:
    """The cursor is the folder's UIDVALIDITY, and the UID up to which nothing is new."""
    search = query.parse(text, ctx.now.date())
    validity, _, last = cursor.partition(":")
    async with mailbox.open_folder(account, search.folder or folder_name) as folder:
        if validity == str(folder.validity):
            seen = int(last)
            # A range that ends in * always has the newest message, however old that is.
            found = await folder.search([b"UID %d:*" % (seen + 1), *search.keys])
            uids = [uid for uid in found if uid > seen][:MAX_NEW]
            seen = max(uids, default=max(seen, folder.next_uid - 1 - SEARCHED_AGAIN))
        else:
            uids = (await folder.search(search.keys))[-SHOWN_AT_FIRST:]
            seen = max(0, folder.next_uid - 1, *uids)
        fetched = await folder.previews(uids[::-1])
    summaries = []
    if fetched:
        zone = ctx.now.tzinfo
        summaries = await child_process.call(message.summarize, fetched, zone, in_background=True)
    items = tuple(
        Item(
            f"{folder.validity}:{each.uid}",
            f"{each.sender}: {each.subject}",
            text=f"{each.when}, id {each.uid}. {each.preview}",
        )
        for each in summaries
    )
    nothing = "No new message matches." if cursor else "No message matches yet."
    content = Content("\n".join(map(str, summaries)) or nothing, items)
    return Reading(
        content, exposure=Exposure.BOTH, version=Version(cursor=f"{folder.validity}:{seen}")
    )
