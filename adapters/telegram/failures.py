"""Classifies the Bot API's errors as `DeliveryError`s."""

import re
from datetime import timedelta

from telegram import error

from bot.chat import Address, DeliveryError, Moved, Rejected, TryLater, Unreachable

BAD_TOKEN = "Telegram rejects the bot's token. Get one from @BotFather and set telegram.token."

# Telegram answers 400 to these, although the fault is the chat's and not the message's.
_UNREACHABLE = re.compile(
    "chat not found|thread not found|topic_closed|topic_deleted|peer_id_invalid"
    "|chat_write_forbidden|chat_restricted|rights to send (text|a message)",
    re.IGNORECASE,
)


def classify(failure: error.TelegramError, token: str) -> DeliveryError:
    text = failure.message.replace(token, "[token]")[:200]
    match failure:
        case error.ChatMigrated():
            return Moved(Address("telegram", str(failure.new_chat_id)))
        case error.RetryAfter():
            wait = failure.retry_after
            seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
            return TryLater("Telegram asks the bot to slow down", seconds)
        case error.InvalidToken():
            return TryLater(BAD_TOKEN)
    if isinstance(failure, error.Forbidden) or _UNREACHABLE.search(text):
        return Unreachable(f"Telegram says: {text}")
    if isinstance(failure, error.BadRequest) or "too large" in text.lower():
        return Rejected(f"Telegram says: {text}")
    return TryLater(f"Telegram cannot be reached: {text}")
