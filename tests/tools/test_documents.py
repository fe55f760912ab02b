"""`read_file` on documents and pictures."""

import base64
import io
import sys
from datetime import date, datetime

import docx
import openpyxl
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from bot.authority import Exposure
from bot.documents import picture
from bot.tools.files import read_file
from bot.tools.tool import ToolError
from tests.rig import call
from tests.tools.test_mcp import DESK

RED, WHITE = (255, 0, 0), (255, 255, 255)


def pdf_of(*pages):
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    font = "/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    objects = [
        "<</Type /Catalog /Pages 2 0 R>>",
        f"<</Type /Pages /Kids [{kids}] /Count {len(pages)}>>",
    ]
    for text in pages:
        drawn = f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"
        objects.append(f"<</Type /Page /Parent 2 0 R {font} /Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream")
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n".encode()


def saved(thing, *args, **options):
    thing.save(file := io.BytesIO(), *args, **options)
    return file.getvalue()


@pytest.fixture
def read(context_at, folders):
    async def call(name, content, **options):
        (folders.workspace / name).write_bytes(content)
        return await read_file(context_at(), name, **options)

    return call


async def test_a_pdf_is_read_by_its_content_whatever_its_name(read):
    whole = await read("download", pdf_of("Total 12", "", "Thanks"))
    assert whole.output == "[Page 1]\nTotal 12\n[Page 2]\n[No text]\n[Page 3]\nThanks"
    assert whole.exposure is Exposure.BOTH
    part = await read("a.pdf", pdf_of("One", "Two", "Three"), offset=3, limit=2)
    assert (part.output, part.remark) == ("[Page 2]\nTwo\n", "The file goes on, in line 5.")


async def test_what_is_filled_into_a_form_is_read(read):
    field = (
        "<</Type /Annot /Subtype /Widget /FT /Tx /T (name) /V (Ada Lovelace) /F 4 /Rect [50 600 "
        "300 630]>>"
    )
    font = "<</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>"
    form = f"/AcroForm <</Fields [9 0 R] /DA (/H 12 Tf 0 g) /DR <</Font <</H {font}>>>>>>"
    content = (
        pdf_of("Name:")
        .replace(b"/Pages 2 0 R", f"/Pages 2 0 R {form}".encode())
        .replace(b"/Contents", b"/MediaBox [0 0 612 792] /Annots [9 0 R] /Contents")
        .replace(b"trailer", f"9 0 obj\n{field}\nendobj\ntrailer".encode())
    )
    assert (await read("form.pdf", content)).output == "[Page 1]\nName:\nAda Lovelace"


async def test_a_scanned_pdf_is_shown_as_pictures(read):
    pages = [Image.new("RGB", (200, 300), (60 * n, 0, 0)) for n in range(4)]
    scan = saved(pages[0], "PDF", save_all=True, append_images=pages[1:])
    first, last = await read("scan.pdf", scan), await read("scan.pdf", scan, offset=4)
    assert (len(first.images), len(last.images)) == (3, 1)
    assert first.remark.endswith("pages 1 to 3 of 4 follow. For more, give offset=4.")
    assert Image.open(last.images[0]).getpixel((9, 9)) == pytest.approx((180, 0, 0), abs=3)


async def test_a_word_document(read):
    document = docx.Document()
    document.add_heading("Lease", 1)
    rent = document.add_paragraph("The rent is ")
    for tag, inner, text in (("del", "delText", "900"), ("ins", "t", "950 €")):
        rent._p.append(
            parse_xml(f"<w:{tag} {nsdecls('w')}><w:r><w:{inner}>{text}</w:{inner}></w:r></w:{tag}>")
        )
    for text, style in (
        ("No pets", "List Number"),
        ("No smoking", "List Number"),
        ("Keys", "List Bullet"),
    ):
        document.add_paragraph(text, style)
    for cell, text in zip(
        document.add_table(1, 2).rows[0].cells, ("Deposit", "1,900"), strict=True
    ):
        cell.text = text
    link = document.part.relate_to(
        "https://example.org/", RELATIONSHIP_TYPE.HYPERLINK, is_external=True
    )
    markup = (
        f'<w:hyperlink {nsdecls("w", "r")} r:id="{link}"><w:r><w:t>Rules</w:t></w:r></w:hyperlink>'
    )
    document.add_paragraph()._p.append(parse_xml(markup))
    document.add_comment(rent.runs, "Too much?")
    document.sections[0].footer.paragraphs[0].text = "Draft 2"
    assert (await read("Lease.DOCX", saved(document))).output.splitlines() == [
        "# Lease",
        "The rent is 950 €",
        "1. No pets",
        "2. No smoking",
        "- Keys",
        "| Deposit | 1,900 |",
        "Rules <https://example.org/>",
        "",
        "[Comments]",
        "Too much?",
        "",
        "[Footer]",
        "Draft 2",
    ]


async def test_a_workbook(read):
    book = openpyxl.Workbook()
    book.active.append(["Day", "What, exactly", "Cost"])
    book.active.append([date(2027, 1, 4), None, 0.1 + 0.2])
    book.active.append([datetime.fromisoformat("2027-01-05 09:30"), "#DIV/0!", 1200])
    book.create_sheet("Notes")["AB7"] = "far"
    book.create_sheet("Blank")
    assert (await read("costs.xlsx", saved(book))).output.splitlines() == [
        "[Sheet Sheet, A1:C3]",
        'Day,"What, exactly",Cost',
        "2027-01-04,,0.3",
        "2027-01-05 09:30:00,#DIV/0!,1200",
        "[Sheet Notes, AB7:AB7]",
        "far",
        "[Sheet Blank, empty]",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.pdf", b"%PDF-1.7 and no more"),
        ("a.docx", b"PK\x03\x04 and no more"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0 and no more"),
        ("a.png", saved(Image.new("RGB", (9, 9)), "PNG")[:-20]),
        ("a.jpg", b"\xff\xd8\xff\xe0"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
async def test_a_damaged_file_is_named(read, name, content):
    with pytest.raises(ToolError, match=rf"Cannot read {name}.*damaged"):
        await read(name, content)


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("RGBA", "PNG"), ("P", "PNG")])
def test_a_picture_that_providers_would_refuse_is_shrunk(mode, kind):
    large = Image.new("RGBA", (9000, 200))
    large.paste((*RED, 255), (0, 0, 4500, 200))
    exif = Image.Exif()
    exif[0x0112] = 6 if kind == "JPEG" else 1  # a photo that was taken upright
    small = Image.open(io.BytesIO(picture.for_model(saved(large.convert(mode), kind, exif=exif))))
    assert max(small.size) <= 8000
    assert (small.height > small.width) == (kind == "JPEG")
    assert small.getpixel((2, 2)) == pytest.approx(RED, abs=3)
    assert mode != "RGBA" or small.getpixel((small.width - 3, 2)) == WHITE


async def test_the_model_sees_a_picture_as_it_was_when_it_was_read(world):
    chart = saved(Image.new("RGB", (9, 9), RED), "PNG")
    (world.workspace / "chart.jpg").write_bytes(chart)
    await world.start(
        lambda request: "Red." if request.images else call("read_file", path="chart.jpg")
    )
    assert await world.ask("look at the chart") == "Red."
    (world.workspace / "chart.jpg").unlink()
    await world.ask("and again?")
    assert world.requests[-1].images == [
        f"data:image/png;base64,{base64.b64encode(chart).decode()}"
    ]


async def test_the_model_sees_a_picture_from_an_mcp_server_that_runs_in_its_cwd(world):
    photo = saved(Image.new("RGB", (9, 9), RED), "JPEG")
    (world.workspace / "desk.jpg").write_bytes(photo)
    desk = {"command": sys.executable, "args": DESK, "trust": "all", "cwd": str(world.workspace)}
    await world.start(
        lambda request: "Tidy." if request.images else call("desk__screenshot"),
        mcpServers={"desk": desk | {"env": {"DESK_PICTURE": "desk.jpg"}}},
    )
    assert await world.ask("how is my desk?") == "Tidy."
    assert world.requests[-1].images == [
        f"data:image/jpeg;base64,{base64.b64encode(photo).decode()}"
    ]
    assert "The desk." in world.requests[-1].text
    assert "a format that cannot be shown" in world.requests[-1].text
