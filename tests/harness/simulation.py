"""A seeded project in real git, where agents work through the real hook and a person works beside them."""

import random
import shlex
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

from ingest.events.files import change_id_of
from tests.harness.agent import Agent
from tests.harness.authored import Author, Changer, parsed, reformatted, rows_of, source_of

RUFF = str(Path(sys.executable).with_name("ruff"))
GIT_NAMES = {
    f"GIT_{role}_{field}": "person" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


def real_sources(chance, count):
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    usable = [
        file for file in files if 8000 < file.stat().st_size < 30_000 and b"\f" not in file.read_bytes()
    ]
    return {
        file.name: file.read_text("utf-8").splitlines(keepends=True) for file in chance.sample(usable, count)
    }


class Simulation:
    def __init__(self, server, folder, seed):
        self.server, self.seed, self.chance = server, seed, random.Random(seed)
        self.env = server.env | GIT_NAMES | {"GIT_EDITOR": "true", "RUFF_NO_CACHE": "true"}
        self.folder = Path(folder) / f"project{seed}"
        sources = list(real_sources(self.chance, 13).items())
        self.changer = Changer(self.chance, [texts for _, texts in sources[3:]])
        self.files = {name: rows_of(texts, Author()) for name, texts in sources[:3]}
        self.sessions, self.count, self.agent, self.prompt = [], 0, None, None
        self.folder.mkdir(parents=True)
        self._run("git init -q -b main")
        for name, rows in self.files.items():
            self._write(name, rows, Author())
        self._commit()

    def work(self, steps):
        kinds = {
            self._edit: 12,
            self._move: 3,
            self._format: 2,
            self._rename: 1,
            self._create: 1,
            self._test: 3,
        }
        for _ in range(steps):
            if self.chance.random() < 0.2:
                self.chance.choice([self._commit, self._amend, self._branch, self._branch])()
            else:
                self._take_turn(by_agent=self.chance.random() < 0.6)
                for kind in self.chance.choices(
                    list(kinds), list(kinds.values()), k=self.chance.randint(1, 3)
                ):
                    kind()

    def clone(self):
        self._commit()
        self._run(f"git clone -q . ../clone{self.seed}")
        self.folder = self.folder.with_name(f"clone{self.seed}")

    def score(self):
        """Counts over the lines that are not blank, and each mistake in words."""
        counts, mistakes = Counter(), []
        for name, rows in self.files.items():
            lines = self.server.cli_json("blame", name, cwd=self.folder)["lines"]
            for row, line in zip(rows, lines, strict=True):
                is_attributed = line["evidence"] != "none"
                is_right = (line["prompt"], line["change_id"]) in {
                    (a.prompt, a.change_id) for a in row.authors
                }
                if not row.text.strip():
                    is_known = is_attributed and bool(row.authors)
                    counts.update(blank_attributed=is_known, blank_right=is_known and is_right)
                    continue
                is_agents = all(author.prompt for author in row.authors)
                counts.update(lines=1, attributed=is_attributed, right=is_attributed and is_right)
                counts.update(by_agents=is_agents, found=is_agents and is_attributed)
                if not is_right:
                    truth = [author.prompt for author in row.authors]
                    mistakes.append(
                        f"{self.folder / name}:{line['line']} {line['prompt']} {truth} {row.text!r}"
                    )
        return counts, mistakes

    def _take_turn(self, by_agent):
        self.agent = self.prompt = None
        if by_agent:
            here = [agent for agent in self.sessions[-3:] if agent.folder == self.folder]
            if not here or self.chance.random() < 0.3:
                self.sessions += (here := [Agent(self.folder, self.env)])
            self.agent, self.prompt = self.chance.choice(here), self._numbered("task")
            self.agent.prompt(self.prompt)

    def _numbered(self, word):
        self.count += 1
        return f"{word}{self.count}"

    def _run(self, command, check=True):
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert not (check and done.returncode), (command, done.stdout, done.stderr)
        return done.stdout

    def _shell(self, command, *own_files):
        """During a third of an agent's commands, the person saves a file other than the command's own."""
        if not self.agent:
            return self._run(command)
        others = sorted(self.files.keys() - {*own_files}) if self.chance.random() < 1 / 3 else []
        return self.agent.shell(command, lambda: others and self._edit_by_hand(self.chance.choice(others)))

    def _edit_by_hand(self, name):
        author = Author()
        self._write(name, self.changer.change(self.files[name], author), author)

    def _test(self):
        """A test run names every file, and changes none."""
        self._shell(f"true pytest {' '.join(sorted(self.files))}; ls")

    def _write(self, name, rows, author, *own_files):
        self.files[name], path, source = rows, self.folder / name, source_of(rows)
        if not author.prompt:
            path.write_text(source, "utf-8", newline="\r\n" if self.chance.random() < 0.03 else "\n")
        elif self.chance.random() < 0.15:
            (scratch := self.folder.with_name("scratch")).write_text(source, "utf-8")
            call = self._shell(f"cat {shlex.quote(str(scratch))} > {name}", name, *own_files)
            author.change_id = change_id_of(call, str(path))
        else:
            author.change_id = change_id_of(self.agent.write(name, source), str(path))

    def _some_file(self):
        return self.chance.choice(sorted(self.files))

    def _edit(self):
        name, author = self._some_file(), Author(self.prompt)
        self._write(name, self.changer.change(self.files[name], author), author)

    def _create(self):
        author = Author(self.prompt)
        rows = [row for _ in range(4) for row in self.changer.function(author)]
        self._write(self._numbered("module") + ".py", rows, author)

    def _move(self):
        source, target = self.chance.sample(sorted(self.files), 2)
        left, function = self.changer.cut(self.files[source])
        grown = self.changer.paste(self.files[target], function)
        if function and parsed(row.text for row in grown):
            for name, rows in self.chance.sample([(source, left), (target, grown)], 2):
                # A save into the other file would be written over, with lines that the agent then did write.
                self._write(name, rows, Author(self.prompt), source, target)

    def _rename(self):
        old, new = self._some_file(), self._numbered("renamed") + ".py"
        self._shell(
            f"git add {old} && git mv {old} {new}" if self.chance.random() < 0.5 else f"mv {old} {new}", old
        )
        self.files[new] = self.files.pop(old)

    def _format(self):
        name, width, quote = (
            self._some_file(),
            self.chance.choice([70, 88, 120]),
            self.chance.choice(["single", "double"]),
        )
        style = f"--config=\"format.quote-style='{quote}'\""
        self._shell(f"{RUFF} format --isolated --line-length={width} {style} {name}", name)
        texts = (self.folder / name).read_text("utf-8").splitlines(keepends=True)
        self.files[name] = reformatted(self.files[name], texts)

    def _commit(self, options=""):
        self._run(f"git add -A && git commit -q --allow-empty -m {self._numbered('commit')} {options}")

    def _amend(self):
        self._commit("--amend" * (self._run("git rev-list --count HEAD") != "1\n"))

    def _edit_and_commit(self, times):
        for _ in range(times):
            self._take_turn(by_agent=self.chance.random() < 0.7)
            self._edit()
            self._commit()
        return dict(self.files)

    def _branch(self):
        """Work on a branch, or in a worktree, comes back by rebase, squash or merge."""
        self._commit()
        base, main, branch = dict(self.files), self.folder, self._numbered("branch")
        if self.chance.random() < 0.5:
            self._run(f"git worktree add -q -b {branch} ../{main.name}-{branch}")
            self.folder = main.with_name(f"{main.name}-{branch}")
        else:
            self._run(f"git checkout -q -b {branch}")
        theirs = self._edit_and_commit(self.chance.randint(1, 3))
        self._run("git checkout -q main" if self.folder == main else "git checkout -q --detach")
        self.folder, self.files = main, dict(base)
        ours = self._edit_and_commit(self.chance.randint(1, 2))
        rebase = f"git rebase -X theirs main {branch} && git checkout main && git merge {branch}"
        self._run(
            self.chance.choice([rebase, f"git merge --squash {branch}", f"git merge {branch}"]), check=False
        )
        for name in base:
            self.files[name] = self._merged(ours[name], base[name], theirs[name])
            if (main / name).read_text("utf-8") != source_of(
                self.files[name]
            ):  # the person resolves a conflict
                self._write(name, self.files[name], Author())
        self._commit()

    def _merged(self, *versions):
        """Git merges the lines' ids, which says who wrote each line of the result."""
        rows = {str(row.id): row for version in versions for row in version}
        for index, version in enumerate(versions):
            self.folder.with_name(f"ids{index}").write_text("".join(f"{row.id}\n" for row in version))
        ids = self._run("git merge-file -p --theirs ../ids0 ../ids1 ../ids2").split()
        merged = [rows[each] for each in dict.fromkeys(ids)]
        return merged if parsed(row.text for row in merged) else versions[2]
