"""Plain data as a MATLAB .mat file."""

import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.io import savemat

NAME_LENGTH = 63


def _field(name: str, position: int) -> str:
    """`name` if MATLAB allows it for a field; otherwise one that its position makes unique."""
    if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and len(name) <= NAME_LENGTH:
        return name
    return re.sub(r"\W", "_", f"x{position}_{name}", flags=re.ASCII)[:NAME_LENGTH]


def _converted(value: Any) -> Any:
    """Numbers are doubles, None is NaN, tuples are vectors, lists are cell or struct arrays."""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, dict):
        return {_field(k, i): _converted(v) for i, (k, v) in enumerate(value.items(), 1)}
    if not isinstance(value, list):
        return np.array(value, dtype=float)
    if value and isinstance(value[0], dict):
        structs = [_converted(item) for item in value]
        fields = [(name, object) for name in structs[0]]
        return np.array([tuple(struct.values()) for struct in structs], dtype=fields)
    rows = value if value and isinstance(value[0], list) else [value]
    cells = np.empty((len(rows), len(rows[0])), dtype=object)
    for row, column in np.ndindex(cells.shape):
        cells[row, column] = _converted(rows[row][column])
    return cells


def mat_file(variables: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    savemat(buffer, _converted(dict(variables)), long_field_names=True)
    return buffer.getvalue()
