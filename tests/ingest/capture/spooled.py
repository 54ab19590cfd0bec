import msgspec

from ingest.capture.private_files import problems_since
from ingest.content.json_text import decode_json
from ingest.content.patches import apply_patch, content_hash, split_lines
from ingest.events.delivery import Delivery
from ingest.events.files import ABSENT, Checkpoint, Edit

_DECODER = msgspec.json.Decoder(list[Delivery])


class Spool:
    def __init__(self, folder):
        self.folder = folder

    def deliveries(self):
        """Decoded as the server would, which proves each one valid, and each id once."""
        files = sorted(self.folder.glob("queues/*/events/*"), key=lambda path: path.name)
        parts = (decode_json(_DECODER, b"[%b]" % file.read_bytes()) for file in files)
        unique = {}
        for delivery in (delivery for part in parts for delivery in part):
            unique.setdefault((type(delivery.event), delivery.id), delivery)
        return list(unique.values())

    def events(self, kind):
        return [delivery.event for delivery in self.deliveries() if isinstance(delivery.event, kind)]

    def edits(self):
        """The latest edit of each file, by its path in the repository."""
        return {edit.path.removeprefix(f"{edit.place.root}/"): edit for edit in self.events(Edit)}

    def contents(self):
        """Each file before and after its latest edit, rebuilt from nothing but the events."""
        known = {ABSENT: None} | {
            content_hash(each.content): each.content for each in self.events(Checkpoint)
        }
        for edit in self.events(Edit):
            lines = split_lines(known[edit.before] or b"")
            apply_patch(lines, edit.patch)
            after = None if edit.after == ABSENT else b"".join(lines)
            assert content_hash(after) == edit.after
            known[edit.after] = after
        return {name: (known[edit.before], known[edit.after]) for name, edit in self.edits().items()}

    def holds(self, text):
        """Whether an event, or any working file of the hook, has the text."""
        files = [path.read_bytes() for path in self.folder.rglob("*") if path.is_file()]
        return any(text.encode() in each for each in [msgspec.msgpack.encode(self.deliveries()), *files])

    def problems(self):
        return problems_since(0)
