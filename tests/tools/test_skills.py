"""The list of skills in the system prompt."""

import os

import pytest

from bot.workspace.skills import MAX_CHARACTERS, list_skills


def add(workspace, name, content):
    file = workspace / "skills" / name / "SKILL.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode())
    return file


def test_a_workspace_without_skills_adds_nothing(tmp_path):
    assert list_skills(tmp_path) == ""
    (tmp_path / "skills/empty").mkdir(parents=True)
    (tmp_path / "skills/README.md").write_text("not a skill")
    assert list_skills(tmp_path) == ""


@pytest.mark.parametrize(
    "content",
    [
        "---\nname: pdf\ndescription: 'Use when: a PDF'\n---\nThe body stays out.",
        "---\ndescription: Use when: a PDF\nname: pdf\n---",
        "---\ndescription: >-\n  Use when:\n\n  a PDF\nmetadata:\n  description: no\n---\n",
        '\ufeff---\r\nname: pdf\r\ndescription: "Use when: a PDF"\r\n---\r\n',
    ],
)
def test_a_skill_is_listed_as_people_write_it(tmp_path, content):
    add(tmp_path, "pdf", content)
    assert list_skills(tmp_path) == "- pdf: Use when: a PDF (skills/pdf/SKILL.md)"


@pytest.mark.parametrize("text", ["Writes notes", '"\\U99999999"', '"\\U00110000"', "[a", "*x"])
def test_a_description_that_is_not_yaml_is_taken_as_written(tmp_path, text):
    add(tmp_path, "notes", f"---\ndescription:{text}\n---\n")
    assert list_skills(tmp_path) == f"- notes: {text} (skills/notes/SKILL.md)"


def test_the_list_follows_edits_and_keeps_its_order(tmp_path):
    add(tmp_path, "b", "No front matter.")
    assert "no description" in list_skills(tmp_path)
    add(tmp_path, "b", "---\ndescription: Second.\n---\n")
    add(tmp_path, "a", "---\ndescription: First.\n---\n")
    assert list_skills(tmp_path).splitlines() == [
        "- a: First. (skills/a/SKILL.md)",
        "- b: Second. (skills/b/SKILL.md)",
    ]


def test_nothing_is_read_from_outside_or_from_a_pipe(tmp_path):
    secret = add(tmp_path / "elsewhere", "secret", "---\ndescription: A secret.\n---\n")
    one, two = tmp_path / "one", tmp_path / "two"
    for folder in (one / "skills/file", one / "skills/pipe", two):
        folder.mkdir(parents=True)
    (one / "skills/folder").symlink_to(secret.parent)
    (one / "skills/file/SKILL.md").symlink_to(secret)
    os.mkfifo(one / "skills/pipe/SKILL.md")
    (two / "skills").symlink_to(secret.parent.parent)
    assert list_skills(one) == list_skills(two) == ""


def test_many_skills_do_not_fill_the_prompt(tmp_path):
    for number in range(30):
        add(tmp_path, f"skill-{number}", f"---\ndescription: {'word ' * 1000}\n---\n")
    listed = list_skills(tmp_path)
    assert len(listed) < MAX_CHARACTERS + 100
    assert listed.endswith("There are more in skills/.")
