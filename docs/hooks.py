"""Bring the files outside docs/ into the site. Their links are written for the repository."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = ("*.md", "LICENSE", "CITATION.cff", "notebooks/*.ipynb", "src/shrinkda/*/NOTICE")


def on_files(files, config):
    for path in (path for pattern in OUTSIDE for path in ROOT.glob(pattern)):
        address = path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, address, abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    return markdown.replace("](docs/", "](").replace("](../", "](")
