import os


def shell_spelling(folder: str) -> str:
    """The current folder's real path as the shell spells it, which is how an agent there records it."""
    spelled = os.environ.get("PWD", "")
    return spelled if os.path.isabs(spelled) and os.path.realpath(spelled) == folder else folder


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """Makes a rename within the folder survive a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
