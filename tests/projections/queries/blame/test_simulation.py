import random
import re
from collections import Counter

import pytest

from ingest.content.patches import make_patch, unified_diff
from ingest.events.files import Edit
from tests.bench.attribution import attribution_figures
from tests.harness.authored import Author, Changer, rows_of, source_of
from tests.harness.simulation import real_sources

# What each kind of source leaves of a unified diff.
FORMS = {
    "numbered": lambda diff: diff,
    "unnumbered": lambda diff: re.sub(rb"(?m)^@@.*\n", b"", diff),
    "without context": lambda diff: re.sub(rb"(?m)^(?:[@ ].*\n)+", b"---\n", diff),
}


def test_a_short_simulation_finds_the_right_authors(server, tmp_path):
    """The sources differ between Python releases, and one line is a large share of so few."""
    figures = attribution_figures(server, tmp_path, seeds=[1, 2], steps=16)
    assert figures["counts"]["by_agents"] > 30
    assert figures["right"] >= 0.99, figures["mistakes"]
    assert figures["found"] >= 0.97, figures["mistakes"]


def scored_fragments(story, seed, form, steps=40):
    """Agents and a person change real code. One edit in ten is exact, and the rest are fragments."""
    chance, path = random.Random(seed), f"/repo{seed}/module.py"
    first, *donors = real_sources(chance, 8).values()
    changer, rows = Changer(chance, donors), rows_of(first, Author())
    for number in range(steps):
        author = Author(f"task{number}" if chance.random() < 0.8 else None)
        before, rows = source_of(rows).encode(), changer.change(rows, author)
        after = source_of(rows).encode()
        if author.prompt and chance.random() < 0.1:
            story.session(author.prompt).edit(path, before, after)
        elif author.prompt:
            diff = FORMS[form](unified_diff(make_patch(before, after)))
            story.session(author.prompt).add(Edit, path=path, change_type="modified", diff=diff)
    for row, line in zip(rows, story.blame(path, after), strict=True):
        if row.text.strip():
            yield row.authors[0].prompt, line


@pytest.mark.parametrize("form", FORMS)
def test_fragments_of_real_code_find_their_lines(server, story_in, form):
    counts = Counter()
    for seed in range(4):
        for prompt, line in scored_fragments(story_in(server.new_space()), seed, form):
            counts.update(written=bool(prompt), attributed=bool(line["prompt"]))
            counts.update(right=bool(prompt) and prompt == line["prompt"])
    assert counts["right"] >= (0.8 if form == "without context" else 0.95) * counts["written"] > 200
    assert counts["right"] >= 0.97 * counts["attributed"]
