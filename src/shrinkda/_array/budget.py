"""How much memory a job may take."""

from dataclasses import dataclass

from shrinkda._array import Place, cached_property

SURELY_FREE = 64 << 20  # bytes; a job this small does not ask the system what is free
LEAST_BUDGET = 4 << 20  # bytes; smaller blocks would make a job crawl without saving it


def readable(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"


@dataclass(frozen=True)
class Budget:
    """`max_memory` bytes or, by default, 80% of what is free on the device."""

    place: Place
    max_memory: float | None
    data_bytes: int

    @cached_property
    def total(self) -> int:
        return int(self.max_memory or max(0.8 * self.place.free_bytes(), LEAST_BUDGET))

    def at_most(self, n_bytes: float, share: float) -> int:
        """`n_bytes`, or that share of the budget if it is less."""
        small = self.data_bytes < SURELY_FREE and n_bytes <= SURELY_FREE
        if small and self.max_memory is None and not self.place.gpu:
            return int(n_bytes)
        return int(min(n_bytes, share * self.total))

    def require(self, n_bytes: int, what: str, instead: str) -> None:
        """Refuse a job whose indivisible part does not fit."""
        if (self.max_memory or n_bytes > SURELY_FREE) and n_bytes > self.total:
            raise MemoryError(
                f"{what} would need {readable(n_bytes)}, but the memory budget is "
                f"{readable(self.total)}. {instead}, or raise max_memory if there is room."
            )
