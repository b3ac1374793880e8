"""What the site needs beyond mkdocs.yml."""

import itertools
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = ("*.md", "LICENSE", "CITATION.cff", "notebooks/*.ipynb", "src/shrinkda/*/NOTICE")


def on_files(files, config):
    """Bring in the files outside docs/."""
    for path in (path for pattern in OUTSIDE for path in ROOT.glob(pattern)):
        address = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, address, abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    """Links are written for the repository, in which those files lie one folder higher."""
    return markdown.replace("](docs/", "](").replace("](../", "](")


class GroupedParameters(griffe.Extension):
    """Keep "cv, n_repeats" as one entry. Griffe would give each the first one's default."""

    def on_object(self, *, obj, **_):
        for section in obj.docstring.parsed if obj.docstring else ():
            if section.kind is griffe.DocstringSectionKind.parameters:
                groups = itertools.groupby(section.value, lambda entry: entry.description)
                section.value = [_joined(*entries) for _, entries in groups]


def _joined(first, *others):
    names = ", ".join(entry.name for entry in (first, *others))
    return griffe.DocstringParameter(names, description=first.description) if others else first
