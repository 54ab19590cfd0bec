from datetime import UTC, datetime, timedelta

from ingest.capture.transcripts.recorder import Prompts, Recorder
from ingest.events.files import Edit


def test_a_transcript_keeps_its_order_when_the_clock_is_set_back():
    start, deliveries = datetime(2026, 1, 1, 12, tzinfo=UTC), []
    recorder = Recorder(deliveries, "agent", "session", start, None)
    for seconds in (0, -120, -1, 60):
        recorder.now = start + timedelta(seconds=seconds)
        recorder.prompt(f"prompt {seconds}", None, "Go on", Prompts())
        recorder.add(f"edit {seconds}", Edit(path="/a", change_type="modified"))
    times = [delivery.timestamp for delivery in deliveries]
    assert times == sorted(times)
    assert (times[0], times[-1]) == (start, start + timedelta(seconds=60))
