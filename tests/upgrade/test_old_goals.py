"""A goal that the release finished can be diffed and undone from the release's snapshots."""

import pytest

pytestmark = pytest.mark.git

OLD_RECIPES = {"soup.txt": "old soup\n", "stew.txt": "old stew\n"}
NEW_RECIPES = {"soup.txt": "new soup\n", "index.txt": "soup\n"}


def files_in(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


async def undo(world, goal):
    card = [each for each in await world.say(f"/goal undo --job {goal}") if each.buttons][-1]
    await world.tap(card, next(iter(card.buttons)))


async def test_diff_shows_what_the_goal_changed(world, upgraded):
    diff = (await world.say("/goal diff --job recipes"))[0].file.decode()
    assert [t for t in ("-old soup\n+new soup", "-old stew", "index.txt") if t not in diff] == []
    assert "deploy.sh" not in diff


async def test_undo_puts_the_files_back_and_a_second_undo_takes_that_back(world, upgraded):
    others = files_in(world.workspace)
    for recipes in (OLD_RECIPES, NEW_RECIPES):
        await undo(world, "recipes")
        assert files_in(world.workspace / "recipes") == recipes
        assert files_in(world.workspace) == others


async def test_an_undo_that_the_release_offered_can_be_confirmed(world, upgraded):
    await upgraded.tap("undo", "Confirm")
    assert files_in(world.workspace / "recipes") == OLD_RECIPES


async def test_an_undo_that_the_release_made_can_be_taken_back(world, upgraded):
    letters = upgraded.folder / "letters"
    undone = files_in(letters)
    assert undone["ann.txt"] == "Dear Ann\n"

    await undo(world, "letters")
    assert files_in(letters) == undone | {"ann.txt": "Hello Ann\n", "bob.txt": "Hello Bob\n"}
    await undo(world, "letters")
    assert files_in(letters) == undone
