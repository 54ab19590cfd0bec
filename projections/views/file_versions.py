"""The state in which blame left each file that has many edits, so that the next blame goes on from there.

No event writes to it, because most files are never blamed, and a replay costs far more than an edit may. A
blame that had much to replay asks the projector, and `projections/projector/file_versions.py` fills the row.
A read uses a row only if it finds that the edits behind it are still the first ones of the file.
"""

from projections.views import View

VIEW = View(
    "file_versions", __file__, version=1, kinds=(), project=lambda _: (), filled_later=("file_versions",)
)
