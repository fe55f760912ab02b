"""The `mail` tool, against a real Dovecot."""

import asyncio
import base64
import json
import quopri
import socket
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot import certificates
from bot.authority import Exposure
from bot.config import MailConfig
from bot.tools.files import read_file
from bot.tools.gate import NeedsApproval
from bot.tools.mail import imap
from bot.tools.mail.tool import mail_tool
from bot.tools.tool import ToolError
from tests.rig.dovecot import PASSWORD, Dovecot, letter
from tests.rig.proxy import FakeProxy

pytestmark = pytest.mark.dovecot

NOW = datetime(2027, 1, 4, 9, tzinfo=ZoneInfo("Europe/Berlin"))


def raw(headers, body=b"Hello."):
    return headers.replace(b"\n", b"\r\n") + b"\r\n\r\n" + body


def encoded(text, charset, label=None, transfer="base64"):
    """A message whose subject and body are this text. `label` is what it calls its charset."""
    content, label = text.encode(charset), label or charset
    body = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring, "8bit": bytes}
    headers = (
        f"Subject: =?{label}?B?{base64.b64encode(content).decode()}?=\n"
        f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: {transfer}"
    )
    return raw(headers.encode(), body[transfer](content))


def invoice():
    message = letter("Invoice 7", "It is attached.", "Shop <billing@shop.example>")
    for name, content in (("Rechnung März.csv", b"total,12\n"), ("../../.bashrc", b"evil")):
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def newsletter():
    message = letter("News", "View this in a browser.", "news@paper.example")
    page = (
        "<style>p {color: red}</style><div style='display:none'>hidden</div>"
        f"<p>Rates &amp; fees {'rise, ' * 20}</p><a href='https://paper.example/a'>Read on</a>"
    )
    message.add_alternative(page, subtype="html")
    return message


def forward():
    message = letter("Fwd: plan", "See below.")
    message.add_attachment(letter("The plan", "We meet at noon.", "eve@example.org"))
    return message


ODD = {
    "latin-1": (
        encoded("Größe für Müller", "iso-8859-1", transfer="quoted-printable"),
        "Größe für",
    ),
    "cp1252 as latin-1": (encoded("12 € “net”", "cp1252", "iso-8859-1", "8bit"), "12 € “net”"),
    "gbk as gb2312": (encoded("朱镕基的发票", "gbk", "gb2312"), "朱镕基的发票"),
    "iso-2022-jp": (encoded("請求書です", "iso-2022-jp", transfer="8bit"), "請求書です"),
    "koi8-r": (encoded("Счёт за свет", "koi8-r"), "Счёт за свет"),
    "korean": (encoded("청구서 똠", "cp949", "ks_c_5601-1987"), "청구서 똠"),
    "unknown charset": (encoded("naïve", "utf-8", "x-unknown"), "naïve"),
    "raw utf-8": (raw("Subject: Grüße".encode(), "Grüße".encode()), "Grüße"),
    "raw latin-1": (
        raw(b"Subject: caf\xe9\nContent-Type: text/plain; charset=latin1", b"caf\xe9"),
        "café",
    ),
    "split word": (
        raw(b"Subject: =?utf-8?Q?Gr=C3?=\n =?utf-8?Q?=BC=C3=9Fe?=", "Grüße".encode()),
        "Grüße",
    ),
    "bad headers": (
        raw(b'From: "a <b@\nTo: :;,@[\nDate: soon\nSubject: odd )(', b"odd )("),
        "odd )(",
    ),
}


@pytest.fixture(scope="module")
def server():
    with Dovecot() as dovecot:
        dovecot.deliver(
            letter("Your statement", "The balance is 12.", "Bank <info@bank.example>"), "S"
        )
        dovecot.deliver(invoice())
        dovecot.deliver(letter("Grüße aus Köln", "Bis bald", "Jürgen <j@example.de>"), "F")
        dovecot.deliver(newsletter())
        dovecot.deliver(forward(), "S")
        dovecot.deliver(letter("Deleted"), "T")
        dovecot.deliver(letter("My reply"), "S", "Sent Items")
        dovecot.deliver(letter("A draft"), "", "Entw&APw-rfe")
        for message, _ in ODD.values():
            dovecot.deliver(message, "", "Odd")
        yield dovecot


@pytest.fixture
def mail(server, context_at):
    async def call(authority="safe", account=None, **arguments):
        tool = mail_tool(MailConfig(**server.settings | (account or {})))
        return await tool.run(replace(context_at(authority), now=NOW), json.dumps(arguments))

    return call


@pytest.fixture
def trusted(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    certificates.tls.cache_clear()
    yield
    certificates.tls.cache_clear()


def ids(outcome):
    return [int(line.split()[1]) for line in outcome.output.splitlines() if line.startswith("id ")]


async def test_the_newest_come_first_a_page_at_a_time(mail):
    page = await mail(limit=2, offset=2)
    assert page.output == (
        "id 3 | Mon 2027-01-04 08:00 | Jürgen <j@example.de> | Grüße aus Köln | unread | starred\n"
        "  Bis bald\n"
        "id 2 | Mon 2027-01-04 08:00 | Shop <billing@shop.example> | Invoice 7 | unread | "
        "attachment\n"
        "  It is attached."
    )
    assert page.remark == "5 messages in INBOX. For older ones, give offset=4."
    assert page.exposure is Exposure.BOTH


async def test_searches(mail):
    wanted = {
        "is:unread": [4, 3, 2],
        "UNSEEN": [4, 3, 2],
        "From:BANK": [1],
        "FROM bank": [1],
        "from:*@bank.example balance": [1],
        "subject:“your statement”": [1],
        "köln from:jürgen": [3],
        "from:bank OR subject:invoice is:unread": [2],
        "subject:(statement OR invoice OR news) -from:shop": [4, 1],
        "-(is:unread OR from:bank)": [5],
        "has:attachment is:unread": [2],
        "is:starred after:2020/01/31 in:inbox": [3],
        "before:2020-01-31": [],
        "Fwd: plan": [5],
        'x"\r\nk9 STORE 1:* +FLAGS (\\Deleted)\r\n {5}': [],
        "100% * )": [],
    }
    assert {query: ids(await mail(query=query)) for query in wanted} == wanted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"query": "form:bank"}, "Did you mean from"),
        ({"query": "after:31/01"}, "not a date"),
        ({"query": "is:big"}, "no is:big"),
        ({"query": "from:"}, "ends too early"),
        ({"query": "(" * 50}, "nested too deeply"),
        ({"folder": "Nowhere"}, "There are: Entwürfe, INBOX, Odd, Sent Items"),
        ({"id": 99}, "no message 99 in INBOX"),
    ],
)
async def test_a_bad_request_is_never_read_as_no_mail(mail, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await mail(**arguments)


async def test_a_folder_is_found_by_its_name_or_its_use(mail):
    assert "My reply" in (await mail(query="in:sent")).output
    assert "Subject: A draft" in (await mail(folder="entwürfe", id=1)).output


async def test_ordinary_and_sloppy_encodings(mail):
    listed = (await mail(folder="Odd")).output
    for number, (_, text) in enumerate(ODD.values(), 1):
        headers, _, body = (await mail(folder="Odd", id=number)).output.partition("\n\n")
        assert f"Subject: {text}" in headers
        assert body.startswith(text)
        assert f"| {text}" in listed


async def test_html_and_forwards_are_plain_text(mail):
    news = (await mail(id=4)).output.partition("\n\n")[2]
    assert news == f"Rates & fees {'rise, ' * 19}rise,\nRead on <https://paper.example/a>"
    assert "Subject: The plan\n\nWe meet at noon." in (await mail(id=5)).output


async def test_attachments_are_saved_on_request_and_replace_nothing(mail, folders, context_at):
    assert "Attachments: Rechnung März.csv (9 bytes), bashrc" in (await mail(id=2)).output
    with pytest.raises(NeedsApproval):
        await mail("read-only", id=2, save_attachments=True)
    folder = folders.workspace / "attachments"
    assert not folder.exists()
    folder.mkdir()
    (folder / "bashrc").write_text("mine")
    saved = await mail(id=2, save_attachments=True)
    assert saved.remark.endswith("attachments/Rechnung März.csv, attachments/bashrc-2.")
    assert (folder / "bashrc").read_text() == "mine"
    read = await read_file(context_at(), "attachments/Rechnung März.csv")
    assert (read.output, read.exposure) == ("total,12\n", Exposure.BOTH)


async def test_nothing_is_marked_or_moved(mail, server):
    before = server.files()
    await mail(query="invoice")
    await mail(id=2, save_attachments=True)
    assert server.files() == before
    assert ids(await mail(query="is:unread")) == [4, 3, 2]


@pytest.mark.usefixtures("trusted")
@pytest.mark.parametrize("security", ["auto", "tls", "starttls", "plain"])
async def test_each_way_to_connect(mail, server, security):
    port = server.tls_port if security in ("auto", "tls") else server.port
    assert ids(await mail(account={"port": port, "security": security}, limit=1)) == [5]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_distant_server_is_reached_through_the_proxy_and_never_in_plain(
    mail, server, monkeypatch, request, scheme
):
    async with FakeProxy(scheme) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        with pytest.raises(ToolError, match="certificate is not trusted"):
            await mail(account={"host": "imap.example"})
        request.getfixturevalue("trusted")
        for port in (server.port, server.tls_port):
            assert ids(await mail(account={"host": "imap.example", "port": port}, limit=1)) == [5]
    assert set(proxy.hosts) == {"imap.example"}


@pytest.mark.parametrize("security", ["auto", "tls", "starttls"])
async def test_an_unknown_certificate_is_refused(mail, server, security):
    port = server.port if security == "starttls" else server.tls_port
    with pytest.raises(ToolError, match="certificate is not trusted"):
        await mail(account={"port": port, "security": security})


async def test_a_wrong_password_is_named_and_not_repeated(mail):
    with pytest.raises(
        ToolError, match=r"did not accept the user name or password.*app password"
    ) as error:
        await mail(account={"password": PASSWORD + "x"})
    assert PASSWORD not in str(error.value)


async def test_a_dead_or_silent_server_is_named(mail, monkeypatch):
    monkeypatch.setattr(imap, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        account = {"port": silent.getsockname()[1]}
        with pytest.raises(ToolError, match="did not answer in time"):
            await mail(account=account)
    with pytest.raises(ToolError, match="refused the connection"):
        await mail(account=account)


async def test_no_password_is_sent_when_starttls_is_refused(mail):
    heard = []

    async def refuse(reader, writer):
        writer.write(b"* OK ready\r\n")
        while line := await reader.readline():
            heard.append(line)
            writer.write(line.split()[0] + b" BAD what?\r\n")

    async with await asyncio.start_server(refuse, "127.0.0.1") as peer:
        with pytest.raises(ToolError, match="offers no encryption"):
            await mail(account={"port": peer.sockets[0].getsockname()[1], "security": "starttls"})
    assert not any(b"LOGIN" in line for line in heard)
