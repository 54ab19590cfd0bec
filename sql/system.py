"""What differs between Linux and macOS. The hook imports this, so it imports nothing slow.

BACKSTORY_PLATFORM=darwin makes Linux take the other branches, so that they can be tested there.
"""

import fcntl
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from typing import Any

    Address = tuple[Any, ...]

TCP_CORK = 3  # Linux's, from <netinet/tcp.h>
_F_FULLFSYNC = 51  # macOS's, from <sys/fcntl.h>
_AF_NETLINK, _NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 16, 4, 20, 1
_ALL = 0xFFFF_FFFF  # any state, and no cookie
# nlmsghdr, then inet_diag_req_v2, whose ports and addresses are in network order.
_REQUEST, _ENDS = "=IHH8xBB2xI36s4xII", "!HH16s16s"
# From nlmsghdr, the type; from inet_diag_msg, the ports, uid and inode.
_REPLY = "=4xH14x4s56xII"


def is_linux() -> bool:
    return (os.environ.get("BACKSTORY_PLATFORM") or sys.platform) == "linux"


def flush(descriptor: int) -> None:
    """Puts a file on the disk itself. macOS's `fsync` leaves it in the drive's cache."""
    if not is_linux():
        try:
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
        except OSError:  # some network file systems have only `fsync`
            pass
    os.fsync(descriptor)


def sync_folder(folder: "str | os.PathLike[str]") -> None:
    """Makes a rename within the folder survive a crash."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


def in_background(command: "list[Any]") -> "list[Any]":
    """A command that starts this one and ends at once, which leaves it nobody's child.

    On macOS, a process that goes on after a `fork` can crash at its first network call.
    """
    return ["/bin/sh", "-c", '"$@" &', "sh", *command]


def path_through(descriptor: int, folder: "os.PathLike[str]") -> str:
    """A path to an open folder that, on Linux, needs no right to the folders above it."""
    return f"/proc/self/fd/{descriptor}" if is_linux() else os.fspath(folder)


def spelled_on_disk(path: str) -> str:
    """The one spelling of an absolute path, where the file system takes several for the same file.

    That is the letter case in which its folder lists it, with accents composed, as git has them.
    """
    spelled = "/"
    for name in filter(None, os.path.normpath(path).split("/")):
        spelled = _spelled_in(spelled, name)
    return spelled if path.startswith("/") and spelled != os.path.normpath(path) else path


def _spelled_in(folder: str, name: str) -> str:
    path = os.path.join(folder, name)
    if name.swapcase() != name and _is_same(path, os.path.join(folder, name.swapcase())):
        try:
            listed = os.listdir(folder)
        except OSError:
            return path
        if name not in listed:
            name = next(
                (one for one in listed if _composed(one.casefold()) == _composed(name.casefold())), name
            )
    composed = os.path.join(folder, _composed(name))
    return composed if composed == path or _is_same(path, composed) else os.path.join(folder, name)


def _composed(name: str) -> str:
    if name.isascii():
        return name
    from unicodedata import normalize

    return normalize("NFC", name)


def _is_same(path: str, other: str) -> bool:
    try:
        return os.path.samestat(os.lstat(other), os.lstat(path))
    except (OSError, ValueError):
        return False


def open_socket_table() -> "socket.socket | None":
    """A way to ask Linux who owns a connection, if it tells. See sock_diag(7)."""
    import socket

    if not is_linux():
        return None
    try:
        table = socket.socket(_AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
    except OSError:
        return None
    table.setblocking(False)  # the kernel answers within `send`
    try:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if socket_owner(table, probe.getsockname(), ("0.0.0.0", 0)) == os.geteuid():
                return table
    except OSError:
        pass
    table.close()
    return None


def socket_owner(table: "socket.socket", near: "Address", far: "Address") -> int | None:
    import socket
    import struct

    family = socket.AF_INET6 if ":" in near[0] else socket.AF_INET
    hosts = [socket.inet_pton(family, end[0].partition("%")[0]) for end in (near, far)]
    ends = struct.pack(_ENDS, near[1], far[1], *hosts)
    header = struct.calcsize(_REQUEST), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
    table.send(struct.pack(_REQUEST, *header, family, socket.IPPROTO_TCP, _ALL, ends, _ALL, _ALL))
    kind, ports, uid, inode = struct.unpack_from(
        _REPLY, table.recv(4096).ljust(struct.calcsize(_REPLY), b"\0")
    )
    # A socket that was closed has no inode and may pass for root's; a listener may answer for a lost one.
    known = kind == _SOCK_DIAG_BY_FAMILY and ports == ends[:4] and (inode or uid)
    return int(uid) if known else None


def own_process_holds(near: "Address", far: "Address") -> bool:
    """Whether one of this account's processes has this connection open. Any system lets it list those.

    The newest come first, since most clients are commands and hooks that have just started.
    """
    import psutil

    wanted = [(end[0].removeprefix("::ffff:"), end[1]) for end in (near, far)]
    for pid in reversed(psutil.pids()):
        try:
            process = psutil.Process(pid)
            sockets = process.net_connections("tcp") if process.uids().real == os.getuid() else ()
        except (psutil.Error, OSError):
            continue
        for one in sockets:
            if [(end[0].removeprefix("::ffff:"), end[1]) for end in (one.laddr, one.raddr) if end] == wanted:
                return True
    return False
