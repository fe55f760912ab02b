"""Contacts, places, rich messages, and a file whose caption is a command."""

import pytest

from tests.world import judged, turn

PLACE = {"latitude": 48.85, "longitude": 2.35}
CONTACT = {"phone_number": "+3312", "first_name": "Ann", "vcard": "PHOTO:xx\nEMAIL:a@b.fr\r\n"}


@pytest.mark.parametrize(
    ("fields", "read"),
    [
        ({"contact": CONTACT}, "Contact: Ann, +3312\nEMAIL:a@b.fr"),
        ({"location": PLACE}, "Location: 48.85, 2.35"),
        (
            {"location": PLACE, "venue": {"location": PLACE, "title": "Café", "address": "1 Rue"}},
            "Place: Café, 1 Rue (48.85, 2.35)",
        ),
        (
            {"checklist": {"title": "Trip", "tasks": [{"id": 1, "text": "tickets"}]}},
            "Checklist: Trip\n- [ ] tickets",
        ),
    ],
)
async def test_what_a_person_shares_is_read(world, fields, read):
    await world.start()
    await world.say("", **fields)
    assert world.requests[0].prompt.startswith(read)


async def test_what_cannot_be_read_is_said_and_a_notice_is_not_answered(world):
    await world.start()
    story = {"id": 1, "chat": {"id": 5, "type": "private"}}
    assert "Send it as text, a photo or a file" in await world.ask("", story=story)
    assert not await world.say("", new_chat_title="Team")


def paragraph(*text):
    return {"type": "paragraph", "text": list(text)}


async def test_a_rich_message_keeps_its_structure_links_and_photos(world):
    await world.start()
    link = {"type": "url", "text": {"type": "bold", "text": "docs"}, "url": "https://example.com"}
    item = {"label": "1.", "blocks": [paragraph("pack")], "has_checkbox": True, "is_checked": True}
    photo = [{**world.telegram.upload(b"jpeg"), "width": 9, "height": 9}]
    blocks = [
        {"type": "heading", "size": 2, "text": "Plan"},
        paragraph("See ", link),
        {"type": "list", "items": [item]},
        {"type": "table", "cells": [[{"text": "a"}, {}], [{"text": "1"}, {"text": "2"}]]},
        {"type": "pre", "text": "ls", "language": "sh"},
        {"type": "details", "summary": "More", "blocks": [{"type": "later", "text": "new"}]},
        {
            "type": "collage",
            "blocks": [{"type": "photo", "photo": photo, "caption": {"text": "c"}}],
        },
    ]
    await world.say("", rich_message={"blocks": blocks})
    assert world.requests[0].prompt.startswith(
        "## Plan\n\nSee [docs](https://example.com)\n\n1. [x] pack\n\n| a |  |\n| 1 | 2 |\n\n"
        "```sh\nls\n```\n\nMore\nnew\n\nc\n\n[They sent a photo"
    )


async def test_a_rich_message_can_be_a_command(world):
    await world.start()
    command = {"type": "bot_command", "text": "/status", "bot_command": "status"}
    assert "Jobs" in await world.ask("", rich_message={"blocks": [paragraph(command)]})


@pytest.mark.parametrize(
    "command",
    [
        "/goal follow this plan",
        "/task in 1m follow this plan",
        "/task follow this plan in 1 minute",
    ],
)
async def test_a_job_is_told_of_the_file_whose_caption_started_it(world, command):
    await world.start(judged(turn("working")))
    await world.say(command, document=("plan.md", b"1. rest"))
    await world.wait(60)
    assert "follow this plan\n\nAttached: plan.md" in world.requests[0].text


async def test_the_file_stays_with_a_command_that_asks_first(world):
    await world.start()
    await world.say("/pause")
    await world.say("/goal something else")
    await world.say("/goal --name next follow this", document=("plan.md", b"1. rest"))
    await world.tap(world.card("Replace"), "Replace")
    assert (await world.job("next"))["prompt"].endswith("Attached: plan.md")


async def test_a_job_in_another_workspace_is_given_the_whole_path(world, tmp_path):
    (tmp_path / "other").mkdir()
    await world.start()
    await world.say("/pause")
    await world.say(f"/goal --workspace {tmp_path}/other follow this", document=("plan.md", b"1"))
    assert (await world.job("follow-this"))["prompt"].endswith(f"{world.workspace}/plan.md")
