"""Resolves a chat's settings, each from the job, the chat, its agent or the config."""

import re
from pathlib import Path

from bot.authority import Authority
from bot.chat import TERMINAL, Address
from bot.config import AgentConfig, Config
from bot.store import Chat, JobSettings, Store, Thread

DEFAULT_AGENT = "assistant"
SHARED_SETTINGS = ("authority", "model", "worker", "agent", "workspace")  # with a channel's threads


def chat_at(store: Store, config: Config, address: Address) -> Chat:
    """The chat at an address, created if it is new."""
    if chat := store.chats.at(str(address)):
        return chat
    section = config.platforms.get(address.platform)
    is_user_id = section is not None and section.private_chat_has_user_id
    owned = address.platform == TERMINAL or (
        is_user_id and address.id in owners(store, config, address.platform)
    )
    return store.chats.add(Chat(address=str(address), private=owned, owned=owned))


def owners(store: Store, config: Config, platform: str) -> list[str]:
    """The ids in the config, then the id of whoever paired."""
    listed = config.platforms[platform].owners
    return [*map(str, listed), *store.get_setting(f"owners:{platform}").split()]


def owner_chats(store: Store, config: Config) -> list[Chat]:
    """The first owner's private chat on each platform that has one."""
    chats = []
    for name, section in config.platforms.items():
        if section.token and section.private_chat_has_user_id:
            if users := owners(store, config, name):
                chats.append(chat_at(store, config, Address(name, users[0])))
        elif section.token and (direct := store.chats.first_owned(name)):
            chats.append(direct)
    return chats


def default_chat(store: Store, config: Config) -> Chat:
    return next(iter(owner_chats(store, config)), None) or chat_at(store, config, Address(TERMINAL))


def is_remote(config: Config, chat: Chat) -> bool:
    return Address.of(chat.address).platform in config.platforms


def authority_of(config: Config, chat: Chat) -> Authority:
    return chat.authority or config.authority


def agent_of(config: Config, chat: Chat, settings: JobSettings | None = None) -> AgentConfig:
    name = (settings and settings.agent) or chat.agent or DEFAULT_AGENT
    return config.agents.get(name, AgentConfig())


def model_of(config: Config, chat: Chat, settings: JobSettings | None = None) -> str:
    """The name of the model to use; empty for the default."""
    agent = agent_of(config, chat, settings).model
    if settings and (settings.model or (settings.agent and agent)):
        return settings.model or agent
    return chat.model or agent


def zone_of(config: Config, settings: JobSettings) -> str:
    return settings.zone or config.timezone


def settings_of(store: Store, thread: Thread) -> JobSettings:
    """The settings of the thread's loop or task, or the defaults."""
    job = store.jobs.find(thread.job)
    return job.settings if job else JobSettings()


def workspace_of(config: Config, chat: Chat, settings: JobSettings | None = None) -> Path:
    agent = agent_of(config, chat, settings).workspace
    of_job = settings and (settings.workspace or (settings.agent and agent))
    if chosen := of_job or chat.workspace or agent:
        return Path(chosen).expanduser()
    if chat.folder and not Path.home().is_relative_to(chat.folder):
        return Path(chat.folder)
    if chat.owned:
        return Path(config.workspace).expanduser()
    platform = re.sub(r"\W.*", "", chat.address)
    return config.home.data / "workspaces" / f"{platform}-{chat.parent or chat.id}"


def mcp_servers_of(config: Config, chat: Chat) -> list[str]:
    servers = config.mcp_servers.items()
    return [name for name, server in servers if chat.is_owned_or_in(server.chats)]


def may_use(config: Config, chat: Chat, settings: JobSettings, tool: str) -> bool:
    """A list of tools may name an MCP server, which allows all of that server's tools."""
    lists = (settings.tools, agent_of(config, chat, settings).tools)
    return all(names is None or {tool, tool.split("__")[0]} & set(names) for names in lists)
