"""Folders that one process at a time works in. The kernel frees a lock when its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sql.errors import BackstoryError


def lock(folder: Path) -> int:
    """Wait for the lock, which lasts until every copy of the returned descriptor is closed."""
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """A child process that is passed the descriptor keeps the lock after the block."""
    descriptor = lock(folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(folder: Path) -> bool:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


@contextmanager
def private_folder(home: Path, name: str) -> Iterator[None]:
    """Make a folder in the home if need be, and work in it alone."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / name).mkdir(mode=0o700, exist_ok=True)
        with locked(home / name):
            yield
    except OSError as error:
        raise BackstoryError(
            f"Cannot use {error.filename or home} ({error.strerror}); "
            "set BACKSTORY_HOME to a folder that you can write to."
        ) from error
