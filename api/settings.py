"""The server's settings, from `BACKSTORY_*` variables and its home folder."""

import getpass
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from ingest.capture.preferences import DEFAULT_PORT
from ingest.capture.private_files import home_folder
from ingest.limits import MAX_ID_CHARS
from sql.errors import BackstoryError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BACKSTORY_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: Path(home_folder()))
    host: str = "127.0.0.1"
    port: int = Field(DEFAULT_PORT, ge=1, le=65535)
    database_url: str | None = None
    replica_url: str | None = None
    default_tier: Literal["free", "pro"] = "pro"
    auth: Literal["auto", "required"] = "auto"
    rate_limit: int = Field(120_000, ge=1)  # requests a minute, for each token in each API process
    user: str | None = Field(None, max_length=MAX_ID_CHARS)


def load_settings(**overrides: Any) -> Settings:
    try:
        settings = Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        raise BackstoryError(
            f"BACKSTORY_{str(problem['loc'][0]).upper()} is not valid: {problem['msg']}."
        ) from None
    settings.home = settings.home.expanduser().absolute()
    return settings


def local_user(settings: Settings) -> str:
    """The default space. It is saved on the first run, so that a new email or host name hides nothing."""
    saved = settings.home / "user"
    if not saved.exists():
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = saved.with_suffix(f".{os.getpid()}")
        draft.write_text(
            settings.user or _git_email() or f"{getpass.getuser()}@{socket.gethostname()}", "utf-8"
        )
        draft.replace(saved)
    if settings.user:
        return settings.user
    name = saved.read_text("utf-8-sig", "surrogateescape").strip()
    if not (0 < len(name) <= MAX_ID_CHARS and name.isprintable()):
        raise BackstoryError(f"{saved} must hold the name of the default space; repair it, or delete it.")
    return name


def _git_email() -> str | None:
    with suppress(FileNotFoundError):
        return subprocess.run(
            ["git", "config", "--global", "user.email"], capture_output=True, text=True
        ).stdout.strip()
    return None
