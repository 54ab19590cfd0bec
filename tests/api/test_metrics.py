import json
import socket

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.postgres import fetch
from tests.harness.server import wait_until


def samples(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    return [
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


def test_any_worker_reports_the_whole_node_and_neither_metrics_nor_logs_quote_users(start_server):
    server = start_server("--workers", "2", "--role", "api")
    change = {"file_path": "/confidential.py", "change_type": "added"}
    with httpx.Client(trust_env=False, headers={"Connection": "close"}) as http:
        for number in range(30):
            assert http.post(
                f"{server.url}/api/v1/code-changes", json=change | {"id": str(number % 20)}
            ).is_success
        assert http.post(f"{server.url}/api/v1/code-changes", json={}).status_code == 422
        assert http.get(f"{server.url}/confidential").status_code == 404
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(b"confidential nonsense\r\n\r\n")
        assert b" 400 " in client.recv(1000)
    fetch(server.database_url, "INSERT INTO state.set_aside VALUES ('space', 'views', 'logs', 1, 'Error')")

    # A worker counts after it has replied, and the other worker may be asked first.
    wait_until(lambda: sum(samples(server, "backstory_request_seconds_count", method="POST")) >= 31)
    wait_until(lambda: sum(samples(server, "backstory_events_duplicate_total")) >= 10)
    assert samples(server, "backstory_request_seconds_count", route="/api/v1/code-changes", status="200") == [
        30
    ]
    assert samples(server, "backstory_request_seconds_count", status="422") == [1]
    assert samples(server, "backstory_request_seconds_count", route="/ready", status="200")[0] >= 1
    buckets = samples(server, "backstory_request_seconds_bucket", route="/api/v1/code-changes", status="200")
    assert (buckets == sorted(buckets), buckets[-1]) == (True, 30)
    assert samples(server, "backstory_request_seconds_sum", route="/api/v1/code-changes")[0] > 0
    assert samples(server, "backstory_events_stored_total") == [20]
    assert samples(server, "backstory_events_duplicate_total") == [10]
    assert samples(server, "backstory_view_lag_events", view="changes") == [20]
    assert samples(server, "backstory_view_set_aside_events", view="logs") == [1]
    log = wait_until(
        lambda: [line for line in server.log.read_text().splitlines() if "serving at" not in line]
    )
    assert [json.loads(line)["event"] for line in log] == ["Invalid HTTP request received."]
    assert "confidential" not in server.http.get("/metrics").text + server.log.read_text()
