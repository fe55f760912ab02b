"""A chat's settings, each from the chat, its agent or the config."""

import re
from pathlib import Path

from bot.authority import Authority
from bot.chat import TERMINAL, Address
from bot.config import AgentConfig
from bot.engine.desk import Desk
from bot.store.chats import Chat, Thread
from bot.store.jobs import Rules

DEFAULT_AGENT = "assistant"


def chat_at(desk: Desk, address: Address) -> Chat:
    """The chat at an address, made if it is new."""
    if chat := desk.store.chats.at(str(address)):
        return chat
    section = desk.config.platforms.get(address.platform)
    is_users = section is not None and section.private_chat_has_user_id
    owned = address.platform == TERMINAL or (
        is_users and address.id in owners(desk, address.platform)
    )
    return desk.store.chats.add(Chat(address=str(address), private=owned, owned=owned))


def owners(desk: Desk, platform: str) -> list[str]:
    """Those in the config, then whoever paired."""
    listed = desk.config.platforms[platform].owners
    return [*map(str, listed), *desk.store.get_setting(f"owners:{platform}").split()]


def owner_chats(desk: Desk) -> list[Chat]:
    """The first owner's private chat on each platform that has one."""
    chats = []
    for name, section in desk.config.platforms.items():
        if section.token and section.private_chat_has_user_id:
            chats += [chat_at(desk, Address(name, user)) for user in owners(desk, name)[:1]]
        elif section.token and (direct := desk.store.chats.first_owned(name)):
            chats.append(direct)
    return chats


def default_chat(desk: Desk) -> Chat:
    return next(iter(owner_chats(desk)), None) or chat_at(desk, Address(TERMINAL))


def is_remote(desk: Desk, chat: Chat) -> bool:
    return Address.of(chat.address).platform in desk.config.platforms


def authority_of(desk: Desk, chat: Chat) -> Authority:
    return chat.authority or desk.config.authority


def agent_of(desk: Desk, chat: Chat, rules: Rules | None = None) -> AgentConfig:
    name = (rules and rules.agent) or chat.agent or DEFAULT_AGENT
    return desk.config.agents.get(name, AgentConfig())


def model_of(desk: Desk, chat: Chat, rules: Rules | None = None) -> str:
    """The name of the model to use; empty for the default."""
    agent = agent_of(desk, chat, rules).model
    if rules and (rules.model or (rules.agent and agent)):
        return rules.model or agent
    return chat.model or agent


def zone_of(desk: Desk, rules: Rules) -> str:
    return rules.zone or desk.config.timezone


def rules_of(desk: Desk, thread: Thread) -> Rules:
    """Those of its loop or task, if it has one."""
    job = desk.store.jobs.find(thread.job)
    return job.rules if job else Rules()


def workspace_of(desk: Desk, chat: Chat, rules: Rules | None = None) -> Path:
    agent = agent_of(desk, chat, rules).workspace
    of_job = rules and (rules.workspace or (rules.agent and agent))
    if chosen := of_job or chat.workspace or agent:
        return Path(chosen).expanduser()
    if chat.folder and not Path.home().is_relative_to(chat.folder):
        return Path(chat.folder)
    if chat.owned:
        return Path(desk.config.workspace).expanduser()
    platform = re.sub(r"\W.*", "", chat.address)
    return desk.home.data / "workspaces" / f"{platform}-{chat.id}"


def mcp_servers_of(desk: Desk, chat: Chat) -> list[str]:
    servers = desk.config.mcp_servers.items()
    return [name for name, server in servers if chat.owned or chat.address in server.chats]


def may_use(desk: Desk, chat: Chat, rules: Rules, tool: str) -> bool:
    """A list of tools may name an MCP server, for all of that server's."""
    lists = (rules.tools, agent_of(desk, chat, rules).tools)
    return all(names is None or {tool, tool.split("__")[0]} & set(names) for names in lists)
