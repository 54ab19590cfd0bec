"""Seeded projects where agents work through the real hook, a person saves files meanwhile, and undo follows.

Every line is a word that is used once: `hand…` if a person wrote it, `bot…` if an agent did. An undo has lost
something if a person's word was on disk before it, in any file, archive or encoding, and is not after it.

It runs as a process of its own, which forks for each run of the hook and calls undo's engine directly.
"""

import base64
import json
import os
import random
import re
import shutil
import subprocess
import sys
import uuid
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path

from api.undo import engine
from ingest.capture.hook import changes, commits, edits, main  # noqa: F401  (loaded once, before any fork)
from ingest.capture.hook.shell import effects  # noqa: F401
from tests.harness.simulation import GIT_NAMES

_WORD = re.compile(rb"(?:hand|bot)[1-9]+x")
_SED = "sed -i ''" if sys.platform == "darwin" else "sed -i"
# The hook must not read these stand-ins as scripts, so each is behind a launcher, as real tools often are.
_TOOLS = {
    "black": f"{_SED} 's/^ *//' src/*.py",
    "npm": "mkdir -p node_modules/$2; echo $2 | tee -a package.json > node_modules/$2/index.js",
    "pytest": "ls src; echo $$ > .coverage",
    # The command names neither what this uses up nor what it writes.
    "pack": 'f=$(ls scratch/* | head -1); [ "$f" ] && gzip < $f > p$$.gz && rm $f && echo wrote p$$.gz',
}


def simulate(server, folder, undos, first_seed=0):
    """How often each outcome came up, and every loss or other fault in words."""
    command = [sys.executable, "-m", __name__, str(folder), str(undos), str(first_seed)]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, env=server.env | GIT_NAMES, cwd=root, stdout=subprocess.PIPE, check=True)
    counts, faults = json.loads(done.stdout)
    return Counter(counts), faults


def _run_hook(payload):
    reading, writing = os.pipe()
    os.write(writing, json.dumps(payload).encode())
    os.close(writing)
    if not (child := os.fork()):
        os.dup2(reading, 0)
        sys.argv = ["backstory-hook", "claude-code"]
        main.main()
    os.close(reading)
    os.waitpid(child, 0)


def _words_in(content):
    """Also those inside gzip, tar, base64 and capitals."""
    found = set(_WORD.findall(content.lower()))
    for line in re.findall(rb"^[A-Za-z0-9+/]{8,}=*$", content, re.MULTILINE):
        with suppress(ValueError):
            found |= _words_in(base64.b64decode(line))
    for start in re.finditer(rb"\x1f\x8b\x08", content):
        with suppress(zlib.error):
            found |= _words_in(zlib.decompressobj(31).decompress(content[start.start() :]))
    return found


class World:
    def __init__(self, folder, seed, counts, faults):
        self.seed, self.chance, self.counts, self.faults = seed, random.Random(seed), counts, faults
        self.folder, self.root = folder / f"world{seed}", folder / f"world{seed}/project"
        self.sessions = {str(uuid.uuid4()): 0 for _ in range(2)}  # and their numbers of prompts
        self.serial, self.story, self.retired, self.prompts = 0, [], set(), []
        for name in ("src/a.py", "src/b.py", "src/c.py", "docs/d.txt", "docs/e.txt"):
            self._fill(name)
        (self.root / ".gitignore").write_text("scratch/\n*.csv\n")
        os.chdir(self.root)
        self._sh(f"git init -q && git add -A && git commit -qm {uuid.uuid4()}")
        for name in (
            "loose.txt",
            "scratch/s.txt",
            "scratch/t.txt",
            "data.csv",
            "../out/o.txt",
            "../out/p.txt",
        ):
            self._fill(name)

    def play(self):
        for _ in range(6):
            for _ in range(self.chance.randint(1, 2)):
                before = self._disk()
                self.is_disturbed = False
                self._prompt()
            if self.chance.random() < 0.4:
                self._person()
            if self.chance.random() < 0.6:
                self._undo(*self.prompts[-1], expected=None if self.is_disturbed else before)
            for _ in range(self.chance.randint(0, 2)):
                session, number = self.chance.choice(self.prompts)
                self._undo(session, self.chance.choice([number, number, None]))
        os.chdir(self.folder.parent)
        shutil.rmtree(self.folder)

    def _word(self, author):
        self.serial += 1
        return f"{author}{self.serial:o}x".translate(str.maketrans("0", "8"))

    def _fill(self, name):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f" {self._word('hand')}\n" for _ in range(6)))

    def _sh(self, command):
        return subprocess.run(["bash", "-c", command], capture_output=True, errors="replace").stdout

    def _disk(self):
        files = {}
        for folder, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if name != ".git"]
            files |= {os.path.relpath(f"{folder}/{name}"): Path(folder, name).read_bytes() for name in names}
        return files

    def _texts(self, *endings):
        return sorted(name for name in self._disk() if name.endswith(endings or (".py", ".txt", ".csv")))

    def _person(self, spared=()):
        """Adds or replaces a line, makes a file or, between commands, deletes one or commits."""
        self.is_disturbed = True
        names = [name for name in self._texts() if not name.startswith(tuple(spared))]
        action = self.chance.choice(
            ["add", "add", "replace", "create", *([] if spared else ["delete", "commit"])]
        )
        name = self.chance.choice(names) if names and action != "create" else None
        if not name:
            self._fill(
                name
                := f"{self.chance.choice(['', 'src/'])}n{self._word('')}.{self.chance.choice(['txt', 'py'])}"
            )
        elif action == "delete":
            os.unlink(name)
        elif action == "commit":
            self._sh("git add -A; git commit -qm more")
        else:
            lines = Path(name).read_bytes().splitlines(keepends=True)
            at = self.chance.randint(0, len(lines))
            place = slice(at, at + (action == "replace"))
            self.retired |= _words_in(b"".join(lines[place]))
            lines[place] = [f"{self._word('hand')}\n".encode()]
            Path(name).write_bytes(b"".join(lines))
        self.story.append(f"person: {action} {name}")

    def _hook(self, session, event, **fields):
        _run_hook({"session_id": session, "cwd": str(self.root), "hook_event_name": event, **fields})

    def _begin(self, session, tool, **request):
        call = {"tool_name": tool, "tool_input": request, "tool_use_id": uuid.uuid4().hex}
        self._hook(session, "PreToolUse", **call)
        return call

    def _new_prompt(self, session):
        self.sessions[session] += 1
        self.prompts.append((session, self.sessions[session]))
        self.story.append(f"prompt {self.sessions[session]} of {session[:4]}")
        self._hook(session, "UserPromptSubmit", prompt=self._word("task"))

    def _prompt(self):
        first, other = self.chance.sample(list(self.sessions), 2)
        overlap = self.chance.choices([[first], [first, first], [other, first]], [8, 1, 1])[0]
        for session in dict.fromkeys(overlap):
            self._new_prompt(session)
        if self.chance.random() < 0.3:
            self._edit(first)
        self._commands(overlap)

    def _edit(self, session):
        name = self.chance.choice(
            [*(n for n in self._texts(".py") if n.startswith("src/")), f"src/{self._word('m')}.py"]
        )
        call = self._begin(session, "Write", file_path=str(path := self.root / name))
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        at = self.chance.randint(0, len(lines))
        lines[at : at + self.chance.randint(0, 1)] = [f"{self._word('bot')}\n".encode()]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"".join(lines))
        self.story.append(f"write {name}")
        self._hook(session, "PostToolUse", **call, tool_response={})

    def _commands(self, sessions):
        """Each command begins, runs and ends, in any order with the others and with a person's saves."""
        chosen = [self._command() for _ in sessions]
        spared = ["\0", *(name for _, names in chosen for name in names)]
        turns = [*range(len(chosen))] * 3 + ["person"] * self.chance.choices([0, 1, 2], [6, 3, 1])[0]
        self.chance.shuffle(turns)
        self.is_disturbed |= len(sessions) > 1
        calls, outputs = {}, {}
        for turn in turns:
            if turn == "person":
                self._person(spared)
            elif turn not in calls:
                self.story.append(f"begin {chosen[turn][0]}")
                calls[turn] = self._begin(sessions[turn], "Bash", command=chosen[turn][0])
            elif turn not in outputs:
                self.story.append(f"run {chosen[turn][0]}")
                outputs[turn] = self._run(*chosen[turn])
            else:
                self.story.append(f"end {chosen[turn][0]}")
                self._hook(
                    sessions[turn], "PostToolUse", **calls[turn], tool_response={"stdout": outputs[turn]}
                )

    def _run(self, command, names):
        """Words that a checkout brings back may go again with its undo, since git still holds them."""
        watched = [Path(name) for name in names if command.startswith("git checkout")]
        had = {word for path in watched if path.exists() for word in _words_in(path.read_bytes())}
        output = self._sh(command)
        self.retired |= {
            word for path in watched if path.exists() for word in _words_in(path.read_bytes())
        } - had
        return output

    def _command(self):
        """A command, and the files that it rewrites freely, where nothing could tell a save from its work."""
        texts, word = self._texts(), self._word("bot")
        inside = [name for name in texts if not name.startswith(("..", "scratch", "data"))] or ["none.txt"]
        own, any_file = self.chance.choice(inside), self.chance.choice(texts or inside)
        new, folder = f"{self._word('f')}.txt", self.chance.choice(["docs", "docs", "scratch", "../out"])
        script = f"../{self._word('s')}.sh"
        Path(script).write_text(f"mkdir -p gen; for n in 1 2; do date +{word} > gen/$n.out; done\n")
        tidy = f"python3 -S -c \"import os; os.rename('{any_file}', '{new}')\""
        return self.chance.choice(
            [
                (f"echo {word} >> {own}", []),
                (f"{_SED} '1i\\\n{word}\n' {own} && pytest", []),
                (f"find src -name '*.py' | xargs {_SED} '2i\\\n{word}\n'", []),
                ("pytest src", []),
                ("black .", []),
                (f"npm install {word}", []),
                (f"sh {script}", []),
                (f"mv {any_file} {new}", []),
                (f"mv {own} {self.chance.choice(['scratch', '../out'])}/{new}", []),
                (f"cp {any_file} {new}", []),
                (f"cp -r {folder} {new[:-4]}", [folder, new[:-4]]),
                (f"mv {folder} {new[:-4]}", [folder, new[:-4]]),
                (f"rm {any_file}", []),
                (f"gzip {any_file}", [any_file]),
                (f"tar czf {new}.tgz {folder}", [folder]),
                (f"tar czf {new}.tgz {folder} && rm -r {folder}", [folder]),
                (f"base64 < {any_file} | tr -d '\\n' > {new}.b64 && rm {any_file}", [any_file]),
                (f"tr a-z A-Z < {any_file} > {new}", [any_file, new]),
                (f"cat {any_file} >> src/all.md; rm {any_file}", [any_file]),
                (tidy, [any_file, new]),
                ("pack", ["scratch"]),
                (f"git checkout -- {own}", [own]),
                (f"echo {word} >> {own} && git commit -qam work", []),
            ]
        )

    def _undo(self, session, prompt, expected=None):
        """A refusal is followed by --partial half of the time. `expected` is the disk before the prompt."""
        for partial in (False, True):
            before = self._disk()
            report = engine.undo(session, prompt, [], apply=True, markers=False, partial=partial)
            after = self._disk()
            outcome = (
                "conflict"
                if report.conflicts
                else "refused"
                if report.refused
                else "partial"
                if partial
                else "whole"
            )
            self.story.append(f"undo {prompt} of {session[:4]}: {outcome} {report.left_alone}")
            if outcome in ("whole", "partial") and not report.applied:
                return  # nothing of it stood, so this does not count
            self.counts.update(["undos", outcome])
            self._check(report, before, after, None if partial else expected)
            if report.applied and self.chance.random() < 0.25:
                engine.redo(apply=True, markers=False)
                self.story.append("redo")
                self._expect(self._disk() == before, "redo did not bring everything back")
            if outcome != "refused" or self.chance.random() < 0.5:
                return

    def _check(self, report, before, after, expected):
        had, has = (set().union(*map(_words_in, disk.values())) for disk in (before, after))
        lost = {word for word in had - has - self.retired if word.startswith(b"hand")}
        self._expect(not lost, f"lost {sorted(lost)}")
        self._expect(report.applied or before == after, "wrote although it refused")
        if expected is not None:
            self.counts.update(["undisturbed", *["whole, when undisturbed"] * report.applied])
            names = [
                name for name in {*expected, *after} if not re.match(r"\.\.|scratch|data\.csv$|\.cov", name)
            ]
            differing = [name for name in names if expected.get(name) != after.get(name)]
            self._expect(not report.applied or not differing, f"did not take back {differing}")

    def _expect(self, holds, fault):
        if not holds:
            self.faults.append("\n  ".join([f"seed {self.seed}: {fault}", *self.story]))


def _main(folder, undos, seed):
    (tools := folder / "bin").mkdir(parents=True)
    for name, script in _TOOLS.items():
        (tools / f"{name}.sh").write_text(script)
        (tools / name).write_text(f'#!/bin/sh\nexec sh {tools}/{name}.sh "$@"\n')
        (tools / name).chmod(0o755)
    os.environ["PATH"] = f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    counts, faults = Counter(), []
    while counts["undos"] < undos:
        World(folder, seed, counts, faults).play()
        seed += 1
    print(json.dumps([counts, faults]))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
