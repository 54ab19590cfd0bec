"""Named statements, kept in a `.sql` file beside the module that runs them.

`@name` in a statement stands for the text of an earlier one in the same file.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_HEADING = re.compile(r"^-- name: (\w+)\n", re.MULTILINE)
_COMMENT = re.compile(r"--.*")
_FRAGMENT = re.compile(r"(?<!@)@([a-z_]+)")
_PARAMETER = re.compile(r"(?<![:\w']):([a-z_]+)")
_ABSENCE = re.compile(_PARAMETER.pattern + r"::[\w\[\]]+ IS (NOT )?NULL")


def statements_beside(module_file: str, **borrowed: str) -> dict[str, str]:
    """`borrowed` are statements of other files, for which `@name` may stand too."""
    _, *parts = _HEADING.split(Path(module_file).with_suffix(".sql").read_text(encoding="utf-8"))
    statements = borrowed
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        statements[name] = _FRAGMENT.sub(lambda found: statements[found[1]], _COMMENT.sub("", text)).strip()
    return statements


class NamedStatement:
    """A statement written with `:name` parameters, some of which may be optional: `:name::type IS NULL`."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._optional = tuple({found[1]: None for found in _ABSENCE.finditer(source)})
        self._forms: dict[tuple[str, ...], tuple[str, list[str]]] = {}

    def bound(self, values: Mapping[str, object]) -> tuple[Any, ...]:
        """The text in the `$1` form that Postgres takes, and then its arguments."""
        absent = tuple([name for name in self._optional if values[name] is None])
        if not (form := self._forms.get(absent)):
            form = self._forms[absent] = self._form_without(absent)
        return form[0], *[values[name] for name in form[1]]

    def _form_without(self, absent: tuple[str, ...]) -> tuple[str, list[str]]:
        """Each choice of parameters is a statement of its own, so that Postgres can keep a plan for it."""
        source = _ABSENCE.sub(lambda test: str((test[1] in absent) != bool(test[2])).lower(), self._source)
        names = list(dict.fromkeys(_PARAMETER.findall(source)))
        return _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", source), names
