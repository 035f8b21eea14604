"""Two trees as the rows of one table, so that matching branches stand side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from forewarn.changes.explain.differences import TreeComparison
from forewarn.changes.explain.sentences import amount, decimals, noun
from forewarn.changes.explain.trees import Node, TreePath
from forewarn.report.drawings import OTHER, Colours

_MOST_ROWS = 36  # beyond this, branches without a difference are folded


@dataclass(frozen=True)
class TreeCell:
    label: str
    depth: int
    node: Node | None  # None where the period has no such branch
    folded: bool = False

    @property
    def question(self) -> str:
        return noun(self.node.attribute.name) if self.node and self.node.attribute else ""


@dataclass(frozen=True)
class TreeRow:
    cells: tuple[TreeCell | None, TreeCell | None]
    marks: list[int]  # the numbers of the differences that end here


class TreeRows:
    def __init__(self, comparison: TreeComparison, colours: Colours) -> None:
        self._comparison = comparison
        kinds = comparison.periods.kinds
        self._colours = [(kinds.index(kind), colours[kind]) for kind in colours if kind in kinds]
        self._colours += [(code, OTHER) for code, kind in enumerate(kinds) if kind not in colours]
        self._folding = max(len(list(tree.walk())) for tree in comparison.trees) > _MOST_ROWS
        self.rows = list(
            self._aligned(
                "All readings" if comparison.periods.variable else "All events",
                (),
                *comparison.trees,
            )
        )
        self._busiest: dict[int, float] = {}
        for cell in (cell for row in self.rows for cell in row.cells if cell and cell.node):
            assert cell.node
            self._busiest[cell.depth] = max(self._busiest.get(cell.depth, 1e-9), cell.node.rate)

    @property
    def heading(self) -> str:
        """Of the column of `figure`s."""
        periods = self._comparison.periods
        if periods.variable:
            return "readings" if periods.numbers is None else "mean"
        return f"a {periods.unit_of_time[0]}"

    def figure(self, node: Node) -> str:
        before, after = self._comparison.trees
        if node.mean is not None:
            return f"{node.mean:,.{decimals(after.mean or 0, before.mean or 0)}f}"
        if self._comparison.periods.variable:
            return f"{node.events:,}"
        days = self._comparison.periods.unit_of_time[1]
        return amount(node.rate * (1 if node.one_weekday else days))

    def bar(self, cell: TreeCell) -> str:
        """CSS for a bar of the kinds' shares. Each depth's busiest node has the full length."""
        assert cell.node
        stops, reached = [], 0.0
        for code, colour in self._colours:
            if count := cell.node.counts[code]:
                reached += 100 * count / cell.node.events
                stops.append(f"{colour} 0 {reached:.0f}%")
        length = 100 * cell.node.rate / self._busiest[cell.depth]
        length = 100 if self._comparison.periods.variable else length
        gradient = f"linear-gradient(90deg,{','.join(stops)})"
        return f"width:{length:.0f}%;background:{gradient}" if stops else ""

    def _aligned(
        self, label: str, path: TreePath, old: Node | None, new: Node | None
    ) -> Iterator[TreeRow]:
        differences, depth = self._comparison.differences, len(path)
        marks = [number for number, each in enumerate(differences, 1) if each.path == path]
        alike = bool(old and new and old.attribute is new.attribute)
        below = any(each.path[:depth] == path and len(each.path) > depth for each in differences)
        folded = self._folding and (alike or not (old and new)) and depth > 0 and not below
        yield TreeRow(
            (TreeCell(label, depth, old, folded), TreeCell(label, depth, new, folded)), marks
        )
        if folded:
            return
        if not alike:
            for cells in zip_longest(_below(old, depth), _below(new, depth)):
                yield TreeRow(cells, [])
        elif old and new and (attribute := old.attribute):
            names = [each.name for each in self._comparison.periods.attributes]
            index = names.index(attribute.name)
            for code in sorted({*old.branches, *new.branches}):
                branches = old.branches.get(code), new.branches.get(code)
                yield from self._aligned(attribute.labels[code], (*path, (index, code)), *branches)


def _below(node: Node | None, depth: int) -> Iterator[TreeCell]:
    if node and node.attribute:
        for code, branch in node.branches.items():
            yield TreeCell(node.attribute.labels[code], depth + 1, branch)
            yield from _below(branch, depth + 1)
