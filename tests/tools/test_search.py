"""Searching the web through each provider."""

import pytest

from bot.config import SearchConfig
from bot.tools.search import MAX_BYTES, MAX_QUERY_CHARACTERS, MAX_RESULTS, web_search
from bot.tools.tool import ToolError
from tests.rig import FakeSearch

HIT = ("Fish &amp; chips", "https://example.test/fish", "The <strong>best</strong>\nif 1 < 2")


@pytest.fixture
async def engine():
    async with FakeSearch([HIT]) as server:
        yield server


@pytest.fixture
def search(context_at, engine):
    def run(provider, query="fish", key=engine.key, base_url=engine.url):
        settings = SearchConfig(provider=provider, base_url=base_url, api_key=key)
        return web_search(context_at("read-only", search=settings), query)

    return run


@pytest.mark.parametrize("provider", ["searxng", "brave", "tavily"])
async def test_results_come_as_plain_text(search, engine, provider):
    found = await search(provider, "fish & chips #1 ü")
    assert found.output == "Fish & chips\nhttps://example.test/fish\nThe best if 1 < 2"
    assert engine.queries == ["fish & chips #1 ü"]
    engine.hits = [HIT] * 30
    assert (await search(provider)).output.count("https://") == MAX_RESULTS
    engine.hits = []
    assert (await search(provider)).remark == "No results."


@pytest.mark.parametrize("provider", ["brave", "tavily"])
@pytest.mark.parametrize("key", ["", "wrong", "“pasted”"])
async def test_a_bad_key_says_where_to_set_it(search, provider, key):
    with pytest.raises(ToolError, match=r"search\.api_key"):
        await search(provider, key=key)


async def test_a_searxng_without_json_says_how_to_allow_it(search, engine):
    engine.formats = ["html"]
    with pytest.raises(ToolError, match=r"Add json to search\.formats"):
        await search("searxng")


async def test_engines_that_are_down_are_not_taken_for_no_results(search, engine):
    engine.hits, engine.unresponsive = [], [("wikipedia", "timeout")]
    with pytest.raises(ToolError, match="wikipedia: timeout"):
        await search("searxng")


async def test_another_site_at_that_address_is_named_as_the_cause(search, website):
    website.put("/search", "<html>Welcome</html>")
    with pytest.raises(ToolError, match=r"Check search\.base_url"):
        await search("searxng", base_url=website.url)


async def test_a_query_and_an_answer_have_limits(search, engine):
    with pytest.raises(ToolError, match=str(MAX_QUERY_CHARACTERS)):
        await search("searxng", "x" * (MAX_QUERY_CHARACTERS + 1))
    engine.hits = [("Big", HIT[1], "x" * MAX_BYTES)]
    with pytest.raises(ToolError, match="more than 4 MB"):
        await search("searxng")
