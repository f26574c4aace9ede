"""Lays the site out like the repository, so that one relative link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = ("README.md", "CHANGELOG.md", "docs/**/*.*", "examples/**/*.py", "examples/**/*.md")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT) for pattern in PUBLISHED for path in ROOT.glob(pattern)]
    ours = [
        File(path.as_posix(), str(ROOT), config.site_dir, config.use_directory_urls)
        for path in sorted(paths)
    ]
    return Files([*of_theme, *ours])
