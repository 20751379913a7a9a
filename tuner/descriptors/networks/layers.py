"""Which of a network's layers are used. They go by depth, so that any architecture has them."""

from typing import NamedTuple

EARLY, LATE = "early_layers", "late_layers"


class Layer(NamedTuple):
    name: str
    family: str
    twelfths: int | None  # of the network's depth, rounded down; None for its output

    @property
    def text(self) -> str:
        return "output" if self.twelfths is None else f"mean at {self.twelfths}/12 of the depth"


LAYERS = (
    *(Layer(str(depth), EARLY, depth) for depth in (2, 4, 6)),
    *(Layer(str(depth), LATE, depth) for depth in (9, 12)),
    Layer("output", LATE, None),
)
