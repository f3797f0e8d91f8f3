from collections.abc import Callable, Iterator
from typing import Any


class StepStream:
    """A data loader whose batches depend on the epoch and step alone.

    Lightning stores its position in checkpoints, so a run resumes exactly, even within an epoch.
    """

    def __init__(self, steps_per_epoch: int, plan_epoch: Callable[[int], Callable[[int], Any]]):
        self._steps_per_epoch = steps_per_epoch
        self._plan_epoch = plan_epoch
        self._position = 0

    def __len__(self) -> int:
        return self._steps_per_epoch

    def __iter__(self) -> Iterator[Any]:
        planned = None
        for _ in range(len(self)):
            epoch, step = divmod(self._position, len(self))
            if epoch != planned:
                planned, batch_at = epoch, self._plan_epoch(epoch)
            self._position += 1
            yield batch_at(step)

    def state_dict(self) -> dict[str, int]:
        return {"position": self._position, "steps_per_epoch": len(self)}

    def load_state_dict(self, state: dict[str, int]) -> None:
        # Another number of threads or processes cuts an epoch into another number of steps.
        self._position = state["position"] * len(self) // state["steps_per_epoch"]
