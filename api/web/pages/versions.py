from dataclasses import dataclass

from ingest.refusals import NotFoundError
from projections.queries.changes import StoredChange, change_by_id
from projections.queries.scope import Scope
from projections.queries.versions import FileVersion, VersionsQuestion, list_file_versions


@dataclass(frozen=True)
class Versions:
    """A file after each of its recorded edits, numbered from 1."""

    path: str
    entries: list[FileVersion]

    @classmethod
    async def of(cls, scope: Scope, path: str) -> "Versions":
        question = VersionsQuestion(file_path=path, hours_ago=0)
        entries: list[FileVersion] = []
        while not entries or question.cursor:
            page = await list_file_versions(scope, question)
            if not page.versions:
                raise NotFoundError(f"no edit to `{path}` is recorded")
            entries += page.versions
            question.cursor = page.next_cursor
        return cls(path, entries[::-1])

    def number_of(self, change_id: str | None) -> int:
        """Without an id, the latest."""
        ids = [entry.change_id for entry in self.entries]
        if change_id and change_id not in ids:
            raise NotFoundError(f"`{self.path}` has no version `{change_id}`")
        return ids.index(change_id) + 1 if change_id else len(ids)

    async def change(self, scope: Scope, number: int) -> StoredChange:
        return await change_by_id(scope, self.entries[number - 1].change_id)

    def id_of(self, number: int) -> str | None:
        return self.entries[number - 1].change_id if 1 <= number <= len(self.entries) else None
