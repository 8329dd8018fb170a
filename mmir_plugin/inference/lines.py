"""`results.jsonl`, and what the commands that write it have in common."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mmir_plugin.data.results.folder import OutputFolder, append_line, output_root
from mmir_plugin.errors import InputError, listing
from mmir_plugin.inference.results import Failure

RESULTS = "results.jsonl"


class Lines(ExitStack):
    """A line for each frame. Leaving the `with` block finishes the files.

    Args:
        others: The other files and folders to be written, by what they hold.
        inputs, options: As `OutputFolder` takes them.
    """

    def __init__(
        self, root: Path, others: Mapping[str, str], inputs: Iterable[str | Path], **options: Any
    ) -> None:
        super().__init__()
        self._kinds = {"results": RESULTS, **others}
        self._names = list(self._kinds.values())
        self._folder = self.enter_context(OutputFolder(root, self._names, inputs, **options))
        self._failures: list[Failure] = []
        self._source: Path | None = None
        if not self._folder.earlier:
            self._begin()

    def paths(self) -> dict[str, str]:
        """Where each kind of output is. Bytes that are no text are escaped, so that it prints."""
        root = Path(os.fsencode(self._folder.root).decode(errors="backslashreplace"))
        return {kind: str(root / name) for kind, name in self._kinds.items()}

    def write_failure(self, failure: Failure) -> None:
        if self._folder.begun:
            fields = ({"clip": failure.clip} if failure.clip else {}) | {"error": failure.message}
            self._write_line(failure.source, failure.index, None, fields)
        else:
            self._failures.append(failure)

    def require_new(self) -> None:
        if not self._folder.begun:
            raise InputError(
                "No frame could be used, so the last run's results in "
                f"{self._folder.root} are kept."
            )

    def _begin(self) -> None:
        """Where there are earlier results, this waits until there is a new one."""
        self._folder.begin()
        self._results = self._folder.reserve(RESULTS)
        self._results.touch()
        for failure in self._failures:
            self.write_failure(failure)

    def _open_for(self, source: Path | None) -> None:
        """Comes before each result, with the file that it is of."""
        if not self._folder.begun:
            self._begin()
        if source and source != self._source:
            self._source = source
            self._folder.note_source(source)

    def _write_line(
        self, source: str | Path, index: int, time: float | None, fields: Mapping[str, Any]
    ) -> None:
        timed = {} if time is None else {"time": round(time, 6)}
        append_line(self._results, {"source": str(source), "frame": index, **timed, **fields})


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The results cannot be written to {out}: {error.strerror or error}. "
            "Make room there, or choose another --out."
        ) from error


def check_not_results(inputs: Iterable[Path], out: Path) -> None:
    if results := [path for path in inputs if output_root(path) == out.resolve()]:
        raise InputError(
            f"These inputs are the last run's results in {out}, which this run would replace. "
            f"Leave them out, or choose another --out:{listing(results, 5)}"
        )
