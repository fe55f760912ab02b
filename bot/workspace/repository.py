"""Runs git on the user's own repository, for a goal's branch. No hook is run."""

import asyncio
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox.path_rules import own_program
from bot.workspace.sandbox.runner import DEFAULT_GIT_IDENTITY

# A hook may run files that the agent wrote, and signing may wait for a passphrase.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.quotePath=false",
    "log.showSignature=false",
)


class GitError(WorkspaceError):
    pass


class Repository:
    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path = path
        own = {
            "GIT_CEILING_DIRECTORIES": str(path.parent),
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
        }
        self._environment = {
            k: v
            for k, v in environment.items()
            if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        } | own

    async def git(self, *arguments: str) -> str:
        if not (program := own_program("git", self.path)):
            raise GitError("git is not installed.")
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        pipes = asyncio.subprocess
        process = await pipes.create_subprocess_exec(
            program,
            "-C",
            self.path,
            *settings,
            *arguments,
            env=self._environment,
            stdin=pipes.DEVNULL,
            stdout=pipes.PIPE,
            stderr=pipes.PIPE,
            start_new_session=True,
        )
        printed, complained = await process.communicate()
        if process.returncode:
            raise GitError(f"git says: {(complained or printed).decode(errors='replace').strip()}")
        return printed.decode(errors="replace").rstrip("\n")

    async def ask(self, *arguments: str) -> str:
        """Like `git`, but a failure gives ""."""
        try:
            return await self.git(*arguments)
        except GitError:
            return ""

    async def commit_of(self, name: str = "HEAD") -> str:
        """Empty if there is none, or if this is not the top folder of a repository."""
        has_git = os.access(self.path / ".git", os.F_OK)
        return (
            await self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
            if has_git
            else ""
        )

    async def branch(self) -> str:
        return await self.ask("symbolic-ref", "--quiet", "--short", "HEAD")

    async def commits_since(self, base: str) -> list[str]:
        """Newest first, each as its short id and its subject."""
        return (
            await self.ask(
                "log", "--first-parent", "--format=%h %s", f"{base}..HEAD" if base else "HEAD", "--"
            )
        ).splitlines()

    async def is_dirty(self) -> bool:
        return bool(await self.git("status", "--porcelain"))

    async def conflicts(self) -> list[str]:
        return (await self.git("diff", "--name-only", "--diff-filter=U", "-z")).split("\0")[:-1]

    async def as_user(self, *arguments: str) -> str:
        """For a command that commits. It is done in keepat's name if git knows of no user."""
        is_known = await self.ask("var", "GIT_COMMITTER_IDENT")
        settings = (
            [] if is_known else [f"{key}={value}" for key, value in DEFAULT_GIT_IDENTITY.items()]
        )
        return await self.git(*(word for each in settings for word in ("-c", each)), *arguments)

    async def commit_all(self, message: str) -> None:
        if (merged := await self.commit_of("MERGE_HEAD")) or await self.is_dirty():
            message = f"Merge commit {merged[:7]}" if merged else message
            await self.git("add", "--all")
            await self.as_user("commit", "--quiet", "--allow-empty", "--message", message)

    async def add_worktree(self, path: Path, branch: str) -> None:
        """What an earlier try left there is removed first."""
        await self.remove_worktree(path)
        await self.git("worktree", "add", "--quiet", "-B", branch, str(path), "HEAD")

    async def remove_worktree(self, path: Path) -> None:
        await self.ask("worktree", "remove", "--force", "--force", str(path))
        await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)

    async def merge(self, commit: str) -> list[str]:
        """Returns the files in conflict. The merge is then left unfinished."""
        try:
            await self.as_user(
                "merge", "--quiet", "--no-edit", "--ff", "--no-verify-signatures", commit
            )
        except GitError:
            if not (conflicts := await self.conflicts()):
                raise
            return conflicts
        return []
