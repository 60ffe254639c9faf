"""Gives the site the repository's own layout, so that one relative link serves both.

The README becomes the home page, and the pages under docs/ can link to the examples.
"""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
BESIDE_THE_DOCS = ("README.md", "CONTRIBUTING.md", "examples/*.py", "examples/plugin/*.py")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [file for file in files if file.src_dir == config.docs_dir]
    paths = [Path(file.abs_src_path) for file in pages]
    paths += [path for pattern in BESIDE_THE_DOCS for path in ROOT.glob(pattern)]
    for file in pages:
        files.remove(file)
    for path in paths:
        name = path.relative_to(ROOT).as_posix()
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    return files
