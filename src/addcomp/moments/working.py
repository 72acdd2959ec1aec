"""Working rows: the weights and the response that the least-squares stages see."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from addcomp.inputs.rows import Each, Grouping, Item, Result, Rows, Source, Statistic

Step = Callable[[Rows], Rows]
"""From some rows to the same rows with other weights, response or groups. It pickles."""


@dataclass(frozen=True)
class WorkingRows:
    """A `Source` that puts each chunk of another through a `step`. A least-squares fit needs none."""

    source: Source
    step: Step

    def total(
        self, statistic: Callable[[Rows], Statistic], description: str, *, together: Grouping | None = None
    ) -> Statistic:
        """Add up `statistic` over the chunks."""
        grouping = None if together is None else partial(_after, self.step, together)
        return self.source.total(partial(_after, self.step, statistic), description, together=grouping)

    def whole(self, statistic: Callable[[Rows, Each], Statistic], description: str) -> Statistic:
        """Add up `statistic` over as few chunks as possible."""
        return self.source.whole(partial(_after, self.step, statistic), description)

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Map `function` over `items`."""
        return self.source.each(function, items)

    @property
    def keeps_together(self) -> bool:
        """As the source does."""
        return self.source.keeps_together

    @property
    def workers(self) -> int | None:
        """The most threads to use."""
        return self.source.workers


def _after(step: Step, function: Callable[..., Result], rows: Rows, *arguments: Any) -> Result:
    return function(step(rows), *arguments)
