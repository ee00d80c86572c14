"""Which runs are on which GPU, and where another fits."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from sczoo.hardware import Gpu, shareable_memory
from sczoo.progress import Progress

WHOLE_GPU = float("inf")


@dataclass(frozen=True, eq=False)
class Seat:
    """A run's place on a GPU. `shared` is set once another run has been there with it."""

    gpu: Gpu
    need: float
    shared: threading.Event = field(default_factory=threading.Event)


class Seating:
    """Needs are in bytes. An empty GPU takes any run, since a need is only an estimate."""

    def __init__(self, gpus: Sequence[Gpu], runs_per_gpu: int, progress: Progress) -> None:
        self._runs_per_gpu = runs_per_gpu
        self._seats: dict[Gpu, list[Seat]] = {gpu: [] for gpu in gpus}
        self._room = {gpu: shareable_memory(gpu) for gpu in gpus if runs_per_gpu > 1}
        for gpu, room in self._room.items():
            if not room:
                progress.note(
                    f"{gpu.title} takes one run at a time: its driver admits only one process, "
                    "or does not say how much memory is free."
                )

    def find(self, suited: Sequence[Gpu], need: float) -> Gpu | None:
        """The emptiest of these GPUs that has room."""
        roomy = [gpu for gpu in suited if self._has_room(gpu, need)]
        return min(roomy, key=lambda gpu: len(self._seats[gpu]), default=None)

    def take(self, gpu: Gpu, need: float) -> Seat:
        seats = self._seats[gpu]
        seats.append(Seat(gpu, need))
        if len(seats) > 1:
            for seat in seats:
                seat.shared.set()
        return seats[-1]

    def leave(self, seat: Seat) -> None:
        self._seats[seat.gpu].remove(seat)

    def _has_room(self, gpu: Gpu, need: float) -> bool:
        needs = [need, *(seat.need for seat in self._seats[gpu])]
        return len(needs) == 1 or (
            len(needs) <= self._runs_per_gpu and sum(needs) <= self._room[gpu]
        )
