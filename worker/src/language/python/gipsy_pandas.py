"""DataFrames and Series, as tables. Only a program that has some imports this module.

Columns of numbers and of text are rebuilt from the view. The form is a pickle of all the rest.
"""

from __future__ import annotations

from typing import Any

import numpy
import pandas
from gipsy_labels import prefix_of
from gipsy_natives import FRAME, SERIES, Entries, Labels, NativeParts
from gipsy_numpy import Packed, is_packable, labels_of, view_of, without
from gipsy_pickle import dump
from gipsy_values import LEAST_SHARED, TABLE

MOST_BLOCKS = 50


def split(value: Any) -> NativeParts:
    if not isinstance(value, (pandas.Series, pandas.DataFrame)):
        # An Index or an extension array, as `df.columns` and `unique()` give.
        return NativeParts(dump(value), "", column_view(pandas.Series(value))[0])
    is_series, index = isinstance(value, pandas.Series), value.index
    columns = [(value.name, value)] if is_series else list(value.items())
    views, saved = [], []
    for _, column in columns:
        view, is_whole = column_view(column)
        views.append(view)
        saved.append((column.dtype, None if is_whole else data_of(column)))

    # An index of unnamed integers only numbers the rows.
    is_shown = index.name is not None or (index.dtype.kind not in "iu" and len(index) > 0)
    levels = range(index.nlevels if is_shown or index.nlevels > 1 else 0)
    shown = [column_view(pandas.Series(index.get_level_values(level))) for level in levels]
    is_record = is_series and len(levels) == 1 and not is_of_times(index) and index.is_unique
    keys = index.tolist() if is_record else []
    # The names of a record's fields are strings, whatever its keys were.
    if type(index) is pandas.Index and shown and shown[0][1] and set(map(type, keys)) <= {str}:
        index = (index.dtype, index.name)

    if type(value) in (pandas.Series, pandas.DataFrame) and value.flags.allows_duplicate_labels:
        labels = value.name if is_series else value.columns
        form = dump(
            (index, len(levels), labels, saved, value.attrs), SERIES if is_series else FRAME
        )
    else:
        form = dump(value)
    if is_series and not levels:
        return NativeParts(form, "", views[0])
    if is_record:
        cells = views[0] if isinstance(views[0], list) else value.tolist()
        cells = without(cells, value.isna()) if isinstance(views[0], Labels) else cells
        return NativeParts(form, "", Entries(list(zip(keys, cells))))
    names = [name_of_level(value.index, level) for level in levels]
    names += [name_of_column(label) for label, _ in columns]
    return NativeParts(form, "", Entries(list(zip(names, [it for it, _ in shown] + views)), TABLE))


def is_of_times(index: Any) -> bool:
    return index.dtype.kind in "mM" or index.inferred_type in ("period", "date", "datetime")


def reduce(value: Any) -> Any:
    """Pickle a DataFrame or Series by columns. Its own pickle shows how it was put together."""
    is_series = isinstance(value, pandas.Series)
    columns = [value] if is_series else [column for _, column in value.items()]
    # The copies hide which arrays are shared.
    saved = [(column.dtype, data_of(column).copy()) for column in columns]
    labels = value.name if is_series else value.columns.copy(deep=True)
    rest = (value.index.copy(deep=True), 0, labels, saved, dict(value.attrs))
    return rebuild, (SERIES if is_series else FRAME, rest, [None] * len(saved))


def name_of_column(label: Any) -> Any:
    if isinstance(label, tuple):
        return ".".join(str(part) for part in label if part != "")
    return "value" if label is None else label


def name_of_level(index: Any, level: int) -> Any:
    name = index.names[level]
    return name if name is not None else f"level_{level}" if index.nlevels > 1 else "index"


def data_of(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, numpy.dtype) else column.array


def column_view(column: Any) -> tuple[Any, bool]:
    """Return the view of a column, and whether that and its dtype are all that there is to it."""
    dtype = column.dtype
    if is_packable(dtype):
        return Packed(column.to_numpy()), True
    if isinstance(dtype, numpy.dtype) and dtype.kind in "iufc":
        return view_of(column.to_numpy()), False
    missing = column.isna().to_numpy()
    if dtype.kind in "mM" and (labels := time_labels(column, missing)):
        return labels, False
    cells = column.to_numpy(dtype=object).tolist()
    is_text = isinstance(dtype, pandas.StringDtype) or (
        dtype == numpy.dtype(object) and set(map(type, cells)) <= {str, type(None)}
    )
    return without(cells, missing), is_text


def time_labels(column: Any, missing: Any) -> Labels | None:
    """Label a column of Timestamps or Timedeltas, making no object for each Timestamp."""
    prefix = prefix_of(column.min())
    if prefix is None or prefix != prefix_of(column.max()):
        return None
    if column.dtype.kind == "m":
        is_numpy = isinstance(column.dtype, numpy.dtype)
        return Labels(prefix, labels_of(column.to_numpy())) if is_numpy else None
    moments = pandas.DatetimeIndex(column.fillna(column.min()))
    local = moments.tz_localize(None).to_numpy()
    # As with `isoformat`, a fraction of a second has no digits, six or nine.
    texts = local.astype("M8[s]").astype("S20")
    for coarse, fine in (("s", "us"), ("us", "ns")):
        if (has_more := local != local.astype(f"M8[{coarse}]")).any():
            texts = texts.astype("S30")
            texts[has_more] = local[has_more].astype(f"M8[{fine}]")
    if moments.tz is not None:
        offsets = local - moments.tz_convert(None).to_numpy()
        _, firsts, which = numpy.unique(offsets, return_index=True, return_inverse=True)
        zones = [moments[at].isoformat(timespec="seconds")[19:] for at in firsts]
        texts = numpy.char.add(texts, numpy.array(zones, "S")[which]).astype("S40")
    # Each text is padded with NULs, of which one must stay.
    letters = texts.view("u1").reshape(len(texts), -1)
    if not letters[:, -2].all():
        letters = letters[(letters != 0) | (numpy.arange(texts.itemsize) == texts.itemsize - 1)]
    joined = letters.reshape(-1)[:-1].data
    return Labels(
        prefix, without(str(joined, "ascii").split("\0"), missing) if missing.any() else joined
    )


def rebuild(first: bytes, rest: Any, view: Any) -> Any:
    """Undo `split`. The view of a table comes as a list of its columns."""
    index, levels, labels, saved, attrs = rest
    views = [view] if first == SERIES and not levels else view
    if isinstance(view, dict):
        views = [list(view), list(view.values())]
    if isinstance(index, tuple):
        index = pandas.Index(views[0], dtype=index[0], name=index[1])
    columns = [
        pandas.Series(cells if data is None else data, dtype=dtype, copy=False)
        for (dtype, data), cells in zip(saved, views[levels:])
    ]
    if first == SERIES:
        value = columns[0]
        value.name = labels
    else:
        # Long columns stay in their memory files, unless pandas would warn of so many blocks.
        is_copied = 8 * len(index) < LEAST_SHARED or len(columns) > MOST_BLOCKS
        rows = pandas.RangeIndex(len(index))
        value = pandas.DataFrame(dict(enumerate(columns)), index=rows, copy=is_copied)
        value.columns = labels
    value.index, value.attrs = index, attrs
    return value
