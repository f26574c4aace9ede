"""The jobs that one job is tied to, of which there may be too many to name."""

from dataclasses import dataclass, field

from aioqueue._core.records import JobState
from aioqueue._core.survey_records import Count

OPEN = "not ended"


@dataclass(frozen=True, slots=True)
class Relative:
    id: int
    task: str | None = None
    state: JobState | None = None
    """These two are None once it has been cleared."""


@dataclass(frozen=True, slots=True)
class Relatives:
    total: Count = field(default_factory=Count)
    endings: dict[str, Count] = field(default_factory=dict)
    """For children and prerequisites: how many have ended in each way, or have not."""
    named: list[Relative] = field(default_factory=list)
    """A few of them: the failed ones first, and the finished ones last."""

    def __bool__(self) -> bool:
        return self.total.value > 0

    @property
    def unnamed(self) -> Count:
        return Count(self.total.value - len(self.named), self.total.exact)


@dataclass(frozen=True, slots=True)
class Family:
    parent: Relatives
    cause: Relatives
    """The job whose failure this one handles."""
    prerequisites: Relatives
    children: Relatives
    dependents: Relatives
    handler: Relatives
    """The job that was enqueued for this one's last failure."""
    open_children: dict[str, Relatives]
    """Those that have not ended, by the name of their step."""

    @property
    def earlier(self) -> dict[str, Relatives]:
        return _present(
            {
                "Parent": self.parent,
                "Handles the failure of": self.cause,
                "Prerequisites": self.prerequisites,
            }
        )

    @property
    def later(self) -> dict[str, Relatives]:
        return _present(
            {
                "Children": self.children,
                "Dependents": self.dependents,
                "Failure handler": self.handler,
            }
        )


def _present(groups: dict[str, Relatives]) -> dict[str, Relatives]:
    return {label: relatives for label, relatives in groups.items() if relatives}
