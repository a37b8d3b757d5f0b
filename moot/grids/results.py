"""What a grid found: a score for each run, and the table of their means."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import computed_field

from moot.errors import unknown
from moot.evaluation.results import StoredResult
from moot.files import inside
from moot.grids import tables
from moot.grids.scores import GridManifest, Score, find_table, place_of, save_file, scores_of
from moot.grids.tables import AVERAGE, Entry, Table, TableRow
from moot.storage.manifests import TABLES, read_manifest

if TYPE_CHECKING:
    import pandas as pd

MOST_NOTES = 12


class Grid(StoredResult):
    folder: Path
    table: str
    comparisons: list[Path]
    """Each cell's folder, for `load_run` and `write_report`."""
    scores: list[Score]
    warnings: list[str]

    @classmethod
    def open(cls, folder: Path, table: str | None = None) -> Self:
        table = find_table(folder, table)
        return cls.of(read_manifest(folder / TABLES / f"{table}.json", GridManifest), folder, table)

    @classmethod
    def of(cls, plan: GridManifest, folder: Path, table: str) -> Self:
        scores = [score for cell in plan.cells for score in scores_of(cell, folder, plan.matched)]
        return cls(
            folder=folder,
            table=table,
            comparisons=[inside(folder, cell.folder) for cell in plan.cells],
            scores=scores,
            warnings=list(dict.fromkeys(text for score in scores for text in score.warnings)),
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finished(self) -> bool:
        return all(score.finished for score in self.scores)

    def save(self) -> None:
        save_file(self.folder, f"{self.table}.md", self.to_markdown())
        save_file(self.folder, f"{self.table}.tex", self.to_latex())

    def to_markdown(self) -> str:
        return tables.markdown(self._table())

    def to_latex(self) -> str:
        """A `table` environment, which needs the booktabs package."""
        return tables.latex(self._table())

    def to_pandas(self, by: Literal["table", "run"] = "table") -> "pd.DataFrame":
        """The table, with a `mean`, `spread`, `seeds` and `noted` under each data set.

        `by="run"` gives a row for each method, data set and seed instead, with what it spent.
        """
        import pandas as pd

        if by == "run":
            return pd.DataFrame(s.labels | s.model_dump(exclude={"labels"}) for s in self.scores)
        if by != "table":
            raise unknown("kind of row", by, ("table", "run"))
        table = self._table()
        records: list[dict[tuple[str, str], Any]] = [
            {
                (column, key): value
                for column, entry in zip(table.columns, row.entries, strict=True)
                for key, value in vars(entry).items()
            }
            for row in table.rows
        ]
        index = pd.MultiIndex.from_tuples([row.labels for row in table.rows], names=table.headers)
        columns = pd.MultiIndex.from_tuples(list(records[0]))
        frame = pd.DataFrame([list(one.values()) for one in records], index, columns)
        return frame.astype({key: float for key in records[0] if key[1] in ("mean", "spread")})

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def _table(self) -> Table:
        data = list(dict.fromkeys(score.data for score in self.scores))
        seeds = list(dict.fromkeys(score.seed for score in self.scores))
        headers = [*self.scores[0].labels, "method"]
        headers.sort(key=lambda axis: (axis != "model", axis != "method"))
        groups: dict[tuple[str, ...], list[Score]] = {}
        for score in sorted(self.scores, key=lambda score: score.matched):
            labels = score.labels | {"method": score.method}
            groups.setdefault(tuple(labels.get(axis, "") for axis in headers), []).append(score)
        has_blocks = headers[0] == "model"
        rows = [TableRow(labels, _entries(group, data, seeds)) for labels, group in groups.items()]
        sorted_columns = 2 if has_blocks else 1
        for column in reversed(range(sorted_columns)):
            order = list(dict.fromkeys(labels[column] for labels in groups))
            rows.sort(key=lambda row: order.index(row.labels[column]))
        columns = [*data, AVERAGE] if len(data) > 1 else data
        return Table(headers, columns, rows, has_blocks, len(seeds), self._notes())

    def _notes(self) -> list[str]:
        methods: dict[tuple[str, str], list[str]] = {}
        for score in self.scores:
            if score.note:
                place = place_of(score.data, score.labels, score.seed)
                methods.setdefault((place, score.note), []).append(score.method)
        notes = [
            f"{place} ({'; '.join(names)}): {note.rstrip('.')}."
            for (place, note), names in methods.items()
        ]
        if rest := notes[MOST_NOTES:]:
            return [*notes[:MOST_NOTES], f"And {len(rest)} more, which --json lists."]
        return notes


def _entries(scores: Sequence[Score], data: Sequence[str], seeds: Sequence[int]) -> list[Entry]:
    """A row's entry for each data set, and then their average, which needs every run."""
    counted = {(one.data, one.seed): one.accuracy for one in scores if one.accuracy is not None}
    noted = {score.data for score in scores if score.note}
    entries = []
    for name in data:
        values = [counted[name, seed] for seed in seeds if (name, seed) in counted]
        entries.append(Entry.of(values, name in noted or len(values) < len(seeds)))
    if len(data) == 1:
        return entries
    averages = []
    if len(counted) == len(data) * len(seeds):
        averages = [statistics.fmean(counted[name, seed] for name in data) for seed in seeds]
    return [*entries, Entry.of(averages, any(entry.noted for entry in entries))]
