import base64
import itertools
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.history import Recording


class Story:
    """Sessions that follow one another, and the blame of what they leave."""

    def __init__(self, api):
        self.api, self._open = api, []
        self._starts = (datetime.now(UTC) - timedelta(minutes=600 - 5 * n) for n in itertools.count())

    def session(self, prompt, **context):
        recording = Recording(**{"start": next(self._starts), "ai_tool": "codex", "model": "gpt-5"} | context)
        recording.prompt(prompt)
        self._open.append(recording)
        return recording

    def send(self):
        for recording in self._open:
            recording.send(self.api)

    def blame(self, path, content=None, **fields):
        self.send()
        encoded = None if content is None else base64.b64encode(content).decode()
        return self.api.post("/files/blame", file_path=path, content_base64=encoded, **fields)["lines"]

    def authors(self, path, content=None, **fields):
        """Each line's prompt: as it is for `exact`, after a ~ for `inferred`, and - for `none`."""
        marks = {"exact": "{}", "inferred": "~{}", "none": "-"}
        lines = self.blame(path, content, **fields)
        return " ".join(marks[line["evidence"]].format(line["prompt"]) for line in lines)


@pytest.fixture
def story(api):
    return Story(api)


@pytest.fixture
def story_in():
    return Story
