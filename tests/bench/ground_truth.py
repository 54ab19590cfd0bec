"""Which sessions stand behind each commit of a repository that uses Entire, and which lines they added.

This is the yardstick for the importer and for blame, so it imports nothing of the product.
"""

import json
import re
import subprocess
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

_TRAILER = re.compile(r"^\s*Entire-Checkpoint: *(\w+)", re.MULTILINE)
_DATE_PREFIX = re.compile(r"^\d{4}-\d\d-\d\d-(?=.{36})")  # older versions of Entire put it before an id
_MENTIONS_AN_EDIT = re.compile(rb'"(?:Edit|MultiEdit|Write)"|"is_error": ?true|patch|Success\. Updated')
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add File|Update File|Move to): (.+)")


def git(clone, *arguments):
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True).stdout


@dataclass
class Session:
    id: str
    copies: set = field(default_factory=set)  # each is its size, and the ids of its blobs in order
    is_claude_code: bool = False
    added: dict = field(default_factory=lambda: defaultdict(set))  # stripped lines, by recorded path

    def wrote(self, name, text):
        return any(text in lines for path, lines in self.added.items() if f"/{path}".endswith(f"/{name}"))


class GroundTruth:
    def __init__(self, clone):
        self.clone = clone
        self.sessions = {}
        self._complete = {}  # the sessions of each checkpoint whose transcripts are all there
        for checkpoint, files in self._checkpoints():
            self._read_checkpoint(checkpoint, files)
        log = git(clone, "log", "-z", "--format=%H %B").decode(errors="replace")
        self._trailers = {entry.split(" ")[0]: _TRAILER.findall(entry) for entry in log.split("\0")}

    def sessions_behind(self, commit):
        """Empty for a commit that has no trailer, or lacks one of its transcripts."""
        checkpoints = self._trailers.get(commit, ())
        if not all(checkpoint in self._complete for checkpoint in checkpoints):
            return []
        return [session for checkpoint in checkpoints for session in self._complete[checkpoint]]

    def read_transcripts(self):
        """Fills in what each session added. Yields the session and text of each copy that no other holds."""
        for session in self.sessions.values():
            longer = []
            for _, blobs in sorted(session.copies, reverse=True):
                text = b"\n".join(git(self.clone, "cat-file", "blob", blob).rstrip(b"\n") for blob in blobs)
                if not any(each.startswith(text) for each in longer):
                    longer.append(text)
                    session.is_claude_code |= b'"parentUuid":' in text
                    for path, lines in _additions(text):
                        session.added[path.replace("\\", "/")].update(line.strip() for line in lines)
                    yield session, text + b"\n"

    def _checkpoints(self):
        """Each checkpoint's id and files. A branch holds many checkpoints, and a ref of its own holds one."""
        for ref in git(self.clone, "for-each-ref", "--format=%(refname)").decode().split():
            if "/entire/checkpoints/" not in ref:
                continue
            files = {}
            for entry in git(self.clone, "ls-tree", "-r", "-l", "-z", ref).decode().split("\0")[:-1]:
                about, path = entry.split("\t", 1)
                _, _, blob, size = about.split()
                files[path] = blob, int(size) if size.isdigit() else None  # None for an absent blob
            if "metadata.json" in files:
                yield ref.rpartition("/")[2], files
                continue
            sharded = defaultdict(dict)
            for path, file in files.items():
                if path.count("/") >= 2:
                    first, second, rest = path.split("/", 2)
                    sharded[first + second][rest] = file
            yield from sharded.items()

    def _read_checkpoint(self, checkpoint, files):
        folders = {path.rpartition("/")[0] + "/" for path in files if "/" in path}
        folders = {folder for folder in folders if folder[:-1].isdigit()} or {""}
        sessions = [self._read_session(folder, files) for folder in sorted(folders)]
        if all(sessions):
            self._complete[checkpoint] = sessions

    def _read_session(self, folder, files):
        parts = [files[path] for path in sorted(files) if path.startswith(f"{folder}full.jsonl")]
        with suppress(KeyError, ValueError, subprocess.CalledProcessError):
            metadata = json.loads(git(self.clone, "cat-file", "blob", files[f"{folder}metadata.json"][0]))
            name = _DATE_PREFIX.sub("", metadata["session_id"])
            if parts and all(size for _, size in parts):
                session = self.sessions.setdefault(name, Session(name))
                session.copies.add((sum(size for _, size in parts), tuple(blob for blob, _ in parts)))
                return session
        return None


def _additions(transcript):
    """The path and the added lines of each edit that succeeded, by Claude Code or by Codex."""
    calls, failed = {}, set()
    for line in filter(_MENTIONS_AN_EDIT.search, transcript.split(b"\n")):
        try:
            record = json.loads(line)
        except ValueError:
            continue
        for part in _objects_in(record):
            kind, call = part.get("type"), part.get("call_id")
            if kind == "tool_use" and part.get("name") in ("Edit", "MultiEdit", "Write"):
                calls[part["id"]] = list(_replaced(part["input"]))
            elif kind == "tool_result" and part.get("is_error"):
                failed.add(part.get("tool_use_id"))
            elif kind == "custom_tool_call" and part.get("name") == "apply_patch":
                calls[call] = list(_patched(part["input"]))
                failed.add(call)  # until its result says otherwise
            elif kind == "custom_tool_call_output" and "Success. Updated" in str(part.get("output")):
                failed.discard(call)
            elif kind == "patch_apply_end" and part.get("success"):
                calls.setdefault(call, list(_applied(part.get("changes") or {})))
                failed.discard(call)
    return [addition for call, additions in calls.items() if call not in failed for addition in additions]


def _objects_in(value):
    """Subagents' calls are nested in their parent's records, so every level is searched."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        if isinstance(each, dict | list):
            yield from _objects_in(each)


def _replaced(given):
    for step in given.get("edits") or [given]:
        new, old = step.get("new_string", step.get("content")), step.get("old_string")
        if isinstance(new, str) and "file_path" in given:
            yield given["file_path"], _stripped(new) - _stripped(old or "")


def _stripped(text):
    return Counter(line.strip() for line in text.split("\n"))


def _patched(patch):
    path = None
    for line in patch.split("\n"):
        if header := _PATCHED_FILE.match(line):
            path = header[1].strip()
        elif path and line.startswith("+"):
            yield path, [line[1:]]


def _applied(changes):
    for path, change in changes.items():
        if change.get("type") == "add":
            yield path, change["content"].split("\n")
        elif change.get("type") == "update":
            added = [line[1:] for line in change["unified_diff"].split("\n") if line.startswith("+")]
            yield change.get("move_path") or path, added
