"""Private modules that the hook loads in place of public ones, because it starts anew for every tool call.

Beside each is what it saves: the least CPU time that importing the public module took, in 15 processes that
had loaded the hook already. Python itself started in 8 ms. One that saves under 2 ms does not belong here.
"""

import _signal as signals  # for `signal`: 2.9 ms
import _socket as sockets  # for `socket`: 4.3 ms
from _json import encode_basestring_ascii, make_encoder, make_scanner  # for `json`: 4.6 ms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = ["encode_basestring_ascii", "make_encoder", "make_scanner", "signals", "sockets"]


def patience_matcher() -> "Callable[..., None]":
    """`patiencediff.recurse_matches` without its package, which loads `difflib` and `typing`: 6.9 ms."""
    from importlib.machinery import PathFinder

    package = PathFinder.find_spec("patiencediff")
    spec = package and PathFinder.find_spec("_patiencediff_rs", package.submodule_search_locations)
    if spec and spec.loader and (extension := spec.loader.create_module(spec)):
        spec.loader.exec_module(extension)
        matcher: Callable[..., None] = extension.recurse_matches_rs
        return matcher
    from patiencediff import recurse_matches

    return recurse_matches
