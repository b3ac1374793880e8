"""Print pip constraints that hold each library to the oldest series that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in ("plot", "files", "datasets", "dask")]
floors = {
    re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement).groups()
    for requirements in [project["dependencies"], *extras]
    for requirement in requirements
}
print(*(f"{name}=={version}.*" for name, version in sorted(floors)), sep="\n")
