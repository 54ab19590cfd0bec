"""Every REST route and MCP tool. The app, the OpenAPI document and the MCP server are made from this."""

from msgspec.structs import replace

from api.access.caller import Caller
from api.commands.chronicles import (
    create_chronicle,
    delete_chronicle,
    preview_reforge,
    reforge_chronicle,
    report_chronicle,
    update_chronicle,
)
from api.commands.files import dedup_checkpoint, link_folder, revert_session_changes
from api.operation import Operation
from ingest.routes.batches import store_events
from ingest.routes.chronicles import add_timeline_event, remember, report_usage
from ingest.routes.conversation import beat, end_session, register_session, store_log, store_logs
from ingest.routes.files import store_change, store_checkpoint, store_commit
from projections.projector.status import read_status
from projections.queries.blame.answer import blame_file
from projections.queries.changes import changes_in_window, get_code_diff, list_code_changes
from projections.queries.chronicles.answers import (
    get_chronicle,
    get_chronicle_chain,
    get_session_chronicle,
    list_chronicles,
)
from projections.queries.commits import list_git_commits
from projections.queries.explain import explain_change
from projections.queries.logs import get_digest_window, list_terminal_logs
from projections.queries.reasons import get_exchange
from projections.queries.recall import recall_file
from projections.queries.replies import Status
from projections.queries.review.lines import trace_diff
from projections.queries.review.requests import describe_requests
from projections.queries.scope import Views
from projections.queries.search import search_terminal_logs
from projections.queries.session_diff import get_session_diff
from projections.queries.sessions import get_session_id, list_sessions
from projections.queries.stats import get_stats
from projections.queries.survey import recorded_edits, survey_files
from projections.queries.survival import count_surviving_lines
from projections.queries.text_history import find_text_changes
from projections.queries.timeline import get_timeline
from projections.queries.undo.choosing import plan_undo
from projections.queries.versions import list_checkpoints, list_file_versions, reconstruct_file

PREFIX = "/api/v1"


async def whoami(caller: Caller) -> Caller:
    """Your name, role and spaces, and whether this server is in team mode. An admin reaches every space."""
    return caller


async def get_status(views: Views, caller: Caller) -> Status:
    """The log's head, each view's lag in events, your spaces' latest events set aside, and disk use."""
    status = await read_status(views)
    return replace(status, set_aside=[event for event in status.set_aside if caller.reaches(event.space)])


OPERATIONS = [
    Operation("POST", store_events, "/events"),
    Operation("GET", get_status, "/status"),
    Operation("GET", whoami, "/whoami"),
    Operation("POST", store_change, "/code-changes"),
    Operation("GET", list_code_changes, "/code-changes", "/code-changes/list", tool=True),
    Operation("GET", changes_in_window, "/code-changes/window"),
    Operation("GET", get_code_diff, "/code-changes/diff", tool=True),
    Operation("GET", explain_change, "/code-changes/explain", tool=True),
    Operation("GET", get_exchange, "/code-changes/conversation"),
    Operation("POST", blame_file, "/files/blame", tool=True),
    Operation("POST", find_text_changes, "/code-changes/search"),
    Operation("POST", trace_diff, "/review/lines"),
    Operation("POST", describe_requests, "/review/requests"),
    Operation("POST", store_commit, "/git-commits"),
    Operation("GET", list_git_commits, "/git-commits/list", tool=True),
    Operation("POST", store_checkpoint, "/file-checkpoints"),
    Operation("GET", list_checkpoints, "/file-checkpoints/query"),
    Operation("POST", dedup_checkpoint, "/file-checkpoints/dedup"),
    Operation("GET", reconstruct_file, "/file-checkpoints/reconstruct", tool=True),
    Operation("POST", revert_session_changes, "/file-checkpoints/revert", tool=True),
    Operation("GET", list_file_versions, "/file-checkpoints/versions", tool=True),
    Operation("POST", survey_files, "/repository/survey"),
    Operation("POST", recorded_edits, "/repository/edits"),
    Operation("POST", link_folder, "/repository/links"),
    Operation("POST", plan_undo, "/undo/plan"),
    Operation("POST", store_log, "/terminal-logs"),
    Operation("POST", store_logs, "/terminal-logs/batch"),
    Operation("GET", list_terminal_logs, "/terminal-logs/list", tool=True),
    Operation("GET", search_terminal_logs, "/terminal-logs/search", tool=True),
    Operation("GET", get_digest_window, "/terminal-logs/digest-window", tool=True),
    Operation("POST", register_session, "/sessions", "/sessions/register"),
    Operation("POST", end_session, "/sessions/end"),
    Operation("POST", beat, "/sessions/heartbeat"),
    Operation("GET", list_sessions, "/sessions", tool=True),
    Operation("GET", get_session_id, "/sessions/id"),
    Operation("GET", get_stats, "/stats"),
    Operation("POST", count_surviving_lines, "/stats/code"),
    Operation("GET", list_chronicles, "/volundr/chronicles", tool=True),
    Operation("POST", create_chronicle, "/volundr/chronicles", status=201),
    Operation("GET", get_chronicle, "/volundr/chronicles/{chronicle_id}", tool=True),
    Operation("PATCH", update_chronicle, "/volundr/chronicles/{chronicle_id}"),
    Operation("DELETE", delete_chronicle, "/volundr/chronicles/{chronicle_id}", status=204),
    Operation("GET", preview_reforge, "/volundr/chronicles/{chronicle_id}/briefing"),
    Operation("POST", reforge_chronicle, "/volundr/chronicles/{chronicle_id}/reforge", tool=True),
    Operation("GET", get_chronicle_chain, "/volundr/chronicles/{chronicle_id}/chain", tool=True),
    Operation("GET", get_timeline, "/volundr/chronicles/{session_id}/timeline", tool=True),
    Operation("POST", add_timeline_event, "/volundr/chronicles/{session_id}/timeline", status=201),
    Operation("GET", get_session_diff, "/volundr/chronicles/{session_id}/diff"),
    Operation("GET", get_session_chronicle, "/volundr/sessions/{session_id}/chronicle"),
    Operation("POST", report_chronicle, "/volundr/sessions/{session_id}/chronicle", status=201),
    Operation("POST", report_usage, "/volundr/sessions/{session_id}/usage", status=201),
    Operation("GET", recall_file, "/files/recall", tool=True),
    Operation("POST", remember, "/notes", tool=True),
]
