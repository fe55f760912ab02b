"""`keepat mcp add` and `login`, against the SDK's own OAuth server, and what the bot does after."""

import asyncio
import stat

import httpx
import pytest
from mcp.shared.auth import OAuthClientInformationFull

from bot.config import McpServer
from bot.tools.mcp import oauth
from tests.rig import call
from tests.rig.mcp_locked import approve, locked_server
from tests.world import GROUP, OWNER, last_result, turn

ADDRESS = r"(http://\S+/authorize\S+)\s"
WHO = turn(call("vault__whoami"), last_result)


@pytest.mark.parametrize("transport", ["mcp", "sse"])
async def test_with_no_browser_the_address_is_pasted_back(keepat, transport):
    async with locked_server(transport) as vault:
        screen = keepat.open("mcp", "add", "vault", vault.url, "--trust", "read-only")
        url = (await screen.see(ADDRESS))[1]
        screen.type(url)
        await screen.see("That is not the address")
        screen.type(f" “{await approve(url)}” ")
        await screen.see(r"Signed in\.\nvault has 1 tool")
        assert await screen.status() == 0
        keepat.model.script = WHO
        assert "Ada, with the token [redacted]" in (await keepat("chat", "who am I?")).out
        [token] = vault.access
        assert token not in screen.text + (keepat.home / "config.yaml").read_text()
        assert stat.S_IMODE((keepat.home / "mcp/oauth.sqlite3").stat().st_mode) == 0o600
        assert "Signed out" in (await keepat("mcp", "logout", "vault")).out
        assert not vault.access


async def test_a_browser_on_this_machine_needs_no_paste_and_an_own_app_works(keepat):
    async with locked_server(registers=False) as vault:
        assert "--client-id" in (await keepat("mcp", "add", "vault", vault.url)).err
        vault.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            redirect_uris=[oauth.FIXED_REDIRECT],
            token_endpoint_auth_method="none",
        )
        process = await keepat.start("mcp", "add", "vault", vault.url, "--client-id", "mine")
        await process.stdout.readuntil(b"\n\n")
        back = await approve((await process.stdout.readline()).decode().strip())
        async with httpx.AsyncClient(trust_env=False) as browser:
            assert "close this tab" in (await browser.get(back)).text
        out, err = await asyncio.wait_for(process.communicate(), 20)
        assert (b"Added vault" in out, err) == (True, b"")


async def test_a_denied_sign_in_adds_nothing(keepat):
    async with locked_server() as vault:
        vault.denies = True
        screen = keepat.open("mcp", "add", "vault", vault.url)
        screen.type(await approve((await screen.see(ADDRESS))[1]))
        await screen.see("vault was not added. The sign-in failed. Access was denied.")
        assert await screen.status() == 1
    assert "vault" not in (keepat.home / "config.yaml").read_text()


async def test_a_token_is_refreshed_and_the_owner_is_told_once_when_it_dies(world):
    async with locked_server() as vault:

        async def sign_in():
            await oauth.sign_in(
                McpServer(url=vault.url), world.home, 1, lambda url, _: approve(url)
            )

        def notices():
            return [
                each for each in world.shown("⚠️", OWNER) if "keepat mcp login vault" in each.text
            ]

        await sign_in()
        server = {"url": vault.url, "trust": "all", "chats": [f"telegram:{GROUP}"]}
        await world.start(WHO, mcpServers={"vault": server})
        assert "Ada" in await world.ask("who?")
        vault.access.clear()
        assert "Ada" in await world.ask("who?")
        assert (vault.refreshes, notices()) == (1, [])

        vault.revoke_all()
        assert "needs you to sign in" in await world.ask("@rig_bot who?", chat=GROUP)
        await world.ask("who?")
        await world.restart()
        await world.ask("who?")
        assert len(notices()) == 1

        await sign_in()
        assert "Ada" in await world.ask("who?")
        vault.revoke_all()
        await world.ask("who?")
        assert len(notices()) == 2
        await world.stop()


async def test_a_disabled_server_is_not_written_over(keepat):
    keepat.configure(mcpServers={"vault": {"command": "vault", "disabled": True}})
    assert "already an MCP server" in (await keepat("mcp", "add", "vault", "--", "true")).err
