"""From the user's matrix to the operator that suits its storage."""

from dataclasses import replace

from shrinkda._array import Place, is_large_cpu_tensor, is_on_gpu, place_of, to_numpy
from shrinkda._array.tiling import Tiling
from shrinkda._data.dense import Streamed
from shrinkda._data.inspection import first_observed, robust_centre
from shrinkda._data.operator import Data
from shrinkda._data.source import Source
from shrinkda._data.sparse import Sparse, Stored

CARD_SHARE = 1 / 4  # of the memory budget; host data that needs more is streamed to the card


def open_data(source: Source, tiling: Tiling) -> Data:
    """Dense data on the CPU is trusted if it looks complete. Its first sums will show if not."""
    place, (n, p) = tiling.place, source.shape
    if source.sparse and n * p > tiling.largest:
        values = source.values if source.whole else source.read()
        if not values.has_canonical_format:  # Repeated entries must be added before squaring.
            values = values.copy()
            values.sum_duplicates()
        stand_in = first_observed(source, tiling)
        centre, gaps = robust_centre(source, place, stand_in), stand_in is not None
        return Sparse(tiling=tiling, n=n, p=p, centre=centre, gaps=gaps, stored=(Stored(values),))
    if place.gpu:
        resident = n * p * place.itemsize <= CARD_SHARE * tiling.budget.total
    else:
        resident = n * p <= tiling.largest
    if resident or source.sparse:
        source = source.with_values(source.dense(place))
    data = Streamed(tiling=tiling, n=n, p=p, centre=robust_centre(source, place), source=source)
    if place.gpu:
        return data.inspected().loaded()
    return data.inspected() if place.xp.any(place.xp.isnan(data.centre)) else data


def where_to_fit(source: Source, device: str | None) -> tuple[Source, Place, Place]:
    """The values to read, the place in which to fit them, and the place for the results."""
    place = home = place_of(source.values, device)
    if place.gpu and not is_on_gpu(source.values):  # Host data gives results on the host.
        home = place_of(source.values)
    if device is None and is_large_cpu_tensor(source.values):
        source = replace(source, values=to_numpy(source.values))
        place = place_of(source.values)
    return source, place, home
