"""The files that decide a run's score besides its data: those that its settings name, and late imports."""

from collections.abc import Iterator, Mapping
from os.path import expanduser
from pathlib import Path
from typing import Any

from benchmarks.data.contents import content_hash, last_changes
from benchmarks.plugins.plugin import Plugin, for_seed
from benchmarks.plugins.versions import text_hash
from leaderboard.record import WRITTEN, Identity

IMPORT = "import "
"""Before a module's name, in `Identity.files`."""
PRETRAINED = ("symbols_model", "sam_model")
"""The perception's settings that may name a folder."""


def named_files(run: Identity, plugin: Plugin) -> dict[str, str]:
    hashes = {name: content_hash(for_seed(name, run.seed)) for name in _names(run, plugin)}
    return {name: content for name, content in hashes.items() if content}


def imports_now(record: Identity, plugin: Plugin) -> dict[str, str]:
    """Today's content of the modules that a finished run imported by a computed name."""
    names = [name for name in record.files if name.startswith(IMPORT)]
    if not (names and plugin.code):
        return {}
    with plugin.running():
        found = {name: plugin.code.locate(name.removeprefix(IMPORT)) for name in names}
    return {name: text_hash([source.content]) for name, source in found.items() if source}


class Watch:
    """Notes which of the named places a run writes to. A folder for its logs is no input of it."""

    def __init__(self, run: Identity, plugin: Plugin, home: Path) -> None:
        self._run, self._plugin = run, plugin
        self._places = {
            name: str(home / expanduser(for_seed(name, run.seed)))  # noqa: PTH111
            for name in _names(run, plugin)
        }
        self._before = {name: last_changes(place) for name, place in self._places.items()}

    @property
    def plain_files(self) -> list[str]:
        """The hashes of those that are no folders. Saved progress is of no use once one of them changes."""
        return [self._run.files.get(name, "") for name, before in self._before.items() if "" in before]

    def identity(self, learns_here: bool) -> Identity:
        """The run, with what it has written and imported so far.

        A model that learns nothing here only reads its file of weights, whoever changes that meanwhile.
        """
        written = [
            name
            for name, before in self._before.items()
            if last_changes(self._places[name]) != before and (learns_here or "" not in before)
        ]
        late = self._plugin.code.imported_late() if self._plugin.code else {}
        imports = {IMPORT + name: text_hash([source.content]) for name, source in late.items()}
        files = self._run.files | dict.fromkeys(written, WRITTEN) | imports
        return self._run.model_copy(update={"files": files})


def _names(run: Identity, plugin: Plugin) -> list[str]:
    own = {name: value for name, value in run.settings.items() if name not in plugin.inherited_settings}
    return list(filter(None, _texts([own, *map(run.perception.get, PRETRAINED)])))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)
