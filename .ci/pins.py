"""Prints the lowest declared version of each library that users install, as pip's pins."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["postgres"], *extras["dask"]):
    name, bounds = requirement.split(">=")
    print(f"{name}=={re.split('[,;]', bounds)[0]}")
