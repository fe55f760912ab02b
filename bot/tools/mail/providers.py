"""The usual mail providers: their IMAP hosts, and how to get a password that works there."""

from msgspec import Struct


class Provider(Struct, frozen=True):
    name: str
    host: str
    domains: tuple[str, ...]
    advice: str = "Allow IMAP in its settings, and make an app password there."
    port: int = 0
    takes_passwords: bool = True


PROVIDERS = (
    Provider(
        "Gmail",
        "imap.gmail.com",
        ("gmail.com", "googlemail.com"),
        "Turn on 2-Step Verification, then make an app password at "
        "https://myaccount.google.com/apppasswords.",
    ),
    Provider(
        "iCloud",
        "imap.mail.me.com",
        ("icloud.com", "me.com", "mac.com"),
        "Make an app password at https://account.apple.com, under Sign-In and Security, "
        "App-Specific Passwords.",
    ),
    Provider(
        "Fastmail",
        "imap.fastmail.com",
        ("fastmail.com", "fastmail.fm"),
        "Make an app password with IMAP access, under Settings, Privacy & Security.",
    ),
    Provider(
        "Yahoo",
        "imap.mail.yahoo.com",
        ("yahoo.com", "yahoo.co.uk", "yahoo.ca", "yahoo.de", "yahoo.fr", "ymail.com"),
        "Make an app password at https://login.yahoo.com/account/security.",
    ),
    Provider(
        "Outlook",
        "outlook.office365.com",
        ("outlook.com", "hotmail.com", "hotmail.co.uk", "live.com", "msn.com"),
        "Microsoft no longer takes passwords over IMAP, not even app passwords. Forward the mail "
        "to another mailbox, or connect an MCP server for Outlook with `keepat mcp add`.",
        takes_passwords=False,
    ),
    Provider(
        "Proton Mail",
        "127.0.0.1",
        ("proton.me", "protonmail.com", "pm.me"),
        "Run Proton Mail Bridge on this machine, and use the password that it shows.",
        1143,
    ),
    Provider(
        "AOL",
        "imap.aol.com",
        ("aol.com",),
        "Make an app password at https://login.aol.com/account/security.",
    ),
    Provider("GMX", "imap.gmx.net", ("gmx.net", "gmx.de", "gmx.at", "gmx.ch")),
    Provider("GMX.com", "imap.gmx.com", ("gmx.com",)),
    Provider("WEB.DE", "imap.web.de", ("web.de",)),
    Provider("mailbox.org", "imap.mailbox.org", ("mailbox.org",)),
    Provider("Zoho", "imap.zoho.com", ("zoho.com", "zohomail.com")),
    Provider("Yandex", "imap.yandex.com", ("yandex.com", "yandex.ru")),
    Provider("QQ Mail", "imap.qq.com", ("qq.com", "foxmail.com")),
    Provider("163 Mail", "imap.163.com", ("163.com",)),
)
USUAL_ADVICE = "With two-step sign-in, most providers need an app password, not your usual one."


def of_address(address: str) -> Provider | None:
    domain = address.rpartition("@")[2].lower()
    return next((each for each in PROVIDERS if domain in each.domains), None)


def advice_for(host: str, port: int) -> str:
    found = (each for each in PROVIDERS if each.host == host and each.port in (0, port))
    return next((each.advice for each in found), USUAL_ADVICE)
