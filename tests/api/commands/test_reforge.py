from concurrent.futures import ThreadPoolExecutor

from ingest.events.chronicles import ChronicleEdited, ChronicleStarted
from ingest.events.conversation import SessionDescribed
from projections.views.chronicles import chronicle_id
from tests.harness.volundr import Volundr

SETTINGS = {"repo": "github.com/org/shop", "branch": "auth", "model": "m", "config": {"cpu": 2}}


def root_of(api):
    api.post("/sessions", session_id="root", title="Login", **SETTINGS)
    return Volundr(api).post("/sessions/root/chronicle", summary="Began the login")["id"]


def test_a_reforged_session_has_its_parents_settings_and_a_briefing_on_the_chain(api, volundr):
    root = root_of(api)
    child = volundr.reforge(root)
    volundr.edit(child["chronicle_id"], summary="Added refresh", unfinished_work="Test expiry")
    new = volundr.reforge(child["chronicle_id"])
    assert (new["name"], new["model"], new["config"]) == ("Login (reforged)", "m", {"cpu": 2})
    assert new["source"] == {"type": "git", "repo": "github.com/org/shop", "branch": "auth"}
    places = [new["briefing"].index(text) for text in ("Began the login", "Added refresh", "Test expiry")]
    assert places == sorted(places)

    api.post("/terminal-logs", session_id=new["id"], event_type="user_prompt", content=new["briefing"])
    draft = volundr.chronicle(new["id"])
    assert (draft["id"], draft["parent_chronicle_id"]) == (new["chronicle_id"], child["chronicle_id"])
    assert (draft["summary"], draft["branch"], draft["config_snapshot"]) == (new["name"], "auth", {"cpu": 2})


def test_a_double_reforge_is_two_siblings_unless_it_has_one_key(api, volundr):
    root = root_of(api)

    def reforge(key, parent=root):
        return volundr.request(
            "POST", f"/chronicles/{parent}/reforge", headers={"Idempotency-Key": key}
        ).json()

    with ThreadPoolExecutor(4) as pool:
        same, other, *siblings = pool.map(reforge, ["key", "key", "", ""])
    assert same == other
    assert len({new["id"] for new in (same, *siblings)}) == 3 == len(volundr.get("/chronicles")) - 1
    below = reforge("key", same["chronicle_id"])["chronicle_id"]
    assert volundr.chain(below) == [root, same["chronicle_id"], below]


def test_a_chain_closes_over_deleted_chronicles(api, volundr):
    ids = [root_of(api)]
    for _ in range(3):
        ids.append(volundr.reforge(ids[-1])["chronicle_id"])
    volundr.delete(ids[1])
    volundr.delete(ids[2])
    assert volundr.chain(ids[3]) == [ids[0], ids[3]]
    assert volundr.get(f"/chronicles/{ids[3].upper()}")["parent_chronicle_id"] == ids[0]
    volundr.delete(ids[0])
    assert volundr.get(f"/chronicles/{ids[3]}")["parent_chronicle_id"] is None


async def test_a_chain_of_a_thousand_is_whole_and_its_briefing_fits_in_an_argument(sink, start_server):
    ids, rows = [None], []
    for number in range(1000):
        text = f"Step {number}. " + "😀" * (50_000 if number == 999 else 300)
        written = ChronicleEdited(summary=text, unfinished_work=text, key_changes=[text[:4000]] * 5)
        events = SessionDescribed(), ChronicleStarted(parent=ids[-1]), written
        rows += (sink.prepare(event, f"s{number}") for event in events)
        ids.append(chronicle_id(f"s{number}", 0))
    await sink.append(rows)
    volundr = Volundr(start_server().api(sink.space))
    assert volundr.chain(ids[-1]) == ids[1:]
    briefing = volundr.reforge(ids[-1])["briefing"]
    assert all(f"Step {number}." in briefing for number in (0, 998, 999))
    assert len(briefing.encode()) < 128 * 1024
