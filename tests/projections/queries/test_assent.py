from tests.harness.history import Recording


def test_a_chronicle_keeps_short_requests_and_passes_over_mere_assent(api):
    recording = Recording("s", source="transcript")
    for prompt in ("Add the billing export page", "yes, go ahead", "revert that", "/clear"):
        recording.prompt(prompt)
    recording.send(api)
    summary = api.get("/volundr/sessions/s/chronicle")["summary"]
    assert summary.splitlines() == ["Add the billing export page", "Later: revert that"]
