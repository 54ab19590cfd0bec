"""Imports a clone whose agents' transcripts Entire kept, blames its files, and scores the answers."""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from sql.private.cluster import PrivateCluster
from tests.bench.ground_truth import GroundTruth, git
from tests.bench.stage import Stage, seconds_until_views_catch_up
from tests.harness.postgres import Databases
from tests.harness.server import BACKSTORY, LOCAL_USER, environment

_GIT_BLAME_HEADER = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+", re.MULTILINE)
_ASSENT = re.compile(
    r"a|ahead|all|and|both|can|commit|continue|do|fine|fix|for|go|good|great|it|lets?|looks|next|no|now|ok|"
    r"okay|on|please|proceed|push|s|sounds|sure|thanks|that|the|them|then|this|those|to|we|yeah|yep|yes|you"
)
_WORDS_OF_A_REASON = 3


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench real", description=__doc__)
    parser.add_argument("clone", type=Path, metavar="PATH", help="a clone with its entire/checkpoints refs")
    parser.add_argument("--claude-code", action="store_true", help="use only Claude Code's transcripts")
    parser.add_argument("--url", help=f"a server that has imported them already, as {LOCAL_USER}")
    parser.add_argument("--sample", type=int, metavar="N", help="blame N files, the same in every run")
    parser.add_argument("--details", type=Path, metavar="FILE", help="write the faulty lines here, as JSON")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        truth, transcripts = GroundTruth(options.clone.resolve()), Path(folder, "transcripts")
        transcripts.mkdir()
        for number, (session, text) in enumerate(truth.read_transcripts()):
            if options.claude_code and session.is_claude_code and not options.url:
                (transcripts / f"{number:05}.jsonl").write_bytes(text)
        if not truth.sessions:
            parser.error(f"{options.clone} has no transcripts; fetch its entire/checkpoints refs")
        source = transcripts if options.claude_code else truth.clone
        with _imported(Path(folder), truth.clone, source, options.url) as env:
            _measure(truth, env, options)


@contextmanager
def _imported(folder, clone, source, url):
    """The environment of a user whose server holds the transcripts."""
    if url:
        yield environment(folder / "home", url=url, user=LOCAL_USER)
        return
    with ExitStack() as stack:
        cluster = PrivateCluster(folder)
        stack.callback(cluster.stop)
        databases = Databases(os.environ.get("BACKSTORY_TEST_DATABASE_URL") or cluster.start())
        server = stack.enter_context(
            Stage(folder, databases, quick=False, events=0, transcripts=None).server()
        )
        subprocess.run([BACKSTORY, "import", source], env=server.env, cwd=clone, check=True)
        seconds_until_views_catch_up(server)
        yield server.env


def _measure(truth, env, options):
    names = source_files(truth.clone)
    if options.sample:
        names = sorted(random.Random(0).sample(names, min(options.sample, len(names))))
    counts, faulty, seconds = Counter(), [], []
    for name in names:
        began = time.perf_counter()
        command = [BACKSTORY, "blame", "--json", f"./{name}"]
        done = subprocess.run(command, env=env, cwd=truth.clone, capture_output=True, text=True)
        seconds.append(time.perf_counter() - began)
        if done.returncode:
            print(f"{name}: {done.stderr.strip()}")
        answers = [] if done.returncode else json.loads(done.stdout)["lines"]
        for line in scored_lines(truth, name, answers, options.claude_code):
            counts.update(line["counts"])
            faulty += [line] if {"missed", "disagreeing", "bare"} & set(line["counts"]) else []
    if options.details:
        options.details.write_text(json.dumps(faulty, indent=1))
    print(f"{len(names):,} files; a first blame takes {statistics.median(seconds):.2f} s", end=" ")
    print(f"in the median, and {max(seconds):.2f} s at most")
    print(*report(counts), sep="\n")


def source_files(clone):
    """Every tracked text file that is not empty."""
    return git(clone, "grep", "-I", "-l", "-z", "-e", "").decode().split("\0")[:-1]


def scored_lines(truth, name, answers, only_claude_code):
    """Each line that is not blank, with the names of the counts that it adds to."""
    commits = _commits_by_line(truth.clone, name)
    origins = cache(lambda: _commits_by_line(truth.clone, name, "-M", "-C"))
    texts = (truth.clone / name).read_bytes().decode(errors="replace").split("\n")
    attributed = {answer["line"]: answer for answer in answers if answer["evidence"] != "none"}
    for number, (text, commit) in enumerate(zip(texts, commits, strict=False), 1):
        if not text.strip():
            continue
        behind, answer, counts = truth.sessions_behind(commit), attributed.get(number), []
        imported = [session for session in behind if session.is_claude_code or not only_claude_code]
        if writers := [session.id for session in imported if session.wrote(name, text.strip())]:
            counts.append("found" if answer else "missed")
            counts += ["missed, moved"] if not answer and origins()[number - 1] != commit else []
        if answer and behind:
            agrees = answer["session_id"] in {session.id for session in behind}
            counts.append("agreeing" if agrees else "disagreeing")
            counts += ["disagreeing, moved"] if not agrees and origins()[number - 1] != commit else []
        if answer:
            counts.append("reasoned" if _gives_a_reason(answer) else "bare")
            counts += [] if answer["commit"] else ["uncommitted"]
        place = {"file": name, "line": number, "text": text, "commit": commit}
        yield place | {"counts": counts, "writers": writers, "answer": answer}


def _commits_by_line(clone, name, *options):
    blame = git(clone, "blame", "--porcelain", "-w", *options, "--", name)
    return [commit.decode() for commit in _GIT_BLAME_HEADER.findall(blame)]


def _gives_a_reason(answer):
    """Whether the request, or the proposal that it accepted, says more than "yes, go ahead"."""
    said = " ".join(filter(None, (answer.get("request") or answer["prompt"], answer.get("proposal"))))
    words = re.findall(r"[^\W\d]+", said.lower())
    return sum(not _ASSENT.fullmatch(word) for word in words) >= _WORDS_OF_A_REASON


def report(counts):
    for name, rest, whole, target in (
        ("found", "missed", "lines that their commit's sessions added", "at least 97%"),
        ("agreeing", "disagreeing", "attributed lines whose commit names its sessions", "at least 98%"),
        ("bare", "reasoned", "attributed lines", "under 2%"),
    ):
        total = counts[name] + counts[rest]
        yield f"{name:<9}{counts[name] / (total or 1):7.2%} of {total:,} {whole} (target: {target})"
    # Backstory gives moved text to its first author, where the trailer names whoever moved it.
    for kind in ("missed", "disagreeing"):
        moved = counts[f"{kind}, moved"]
        yield f"{counts[kind]:,} lines {kind}; `git blame -M -C` sees {moved:,} of them as moved"
    yield f"{counts['uncommitted']:,} attributed lines name no commit"
