"""For MkDocs: the README is the home page, and files that pages link to are copied into the site.

The pages' links are written for reading in the repository, where they can lead out of docs/.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
LINK = re.compile(r'(?:(?<=\]\()|(?<=src="))[^)#:"]+(?=[)#"])')


def on_files(files: Files, config: MkDocsConfig) -> None:
    def in_site(target: Path) -> str:
        if target == ROOT / "README.md":
            return "index.md"
        if target.is_relative_to(DOCS):
            return target.relative_to(DOCS).as_posix()
        name = target.relative_to(ROOT).as_posix()
        uri, content = f"files/{name}", target.read_text("utf-8")
        if target.suffix in (".py", ""):  # a browser would download these, and not show them
            language = "python" if target.suffix else "text"
            uri, content = f"{uri}.md", f"# {name}\n\n````{language}\n{content}````\n"
        if uri not in files.src_uris:
            hidden = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, uri, content=content, inclusion=hidden))
        return uri

    def relinked(source: Path) -> str:
        folder = Path(in_site(source)).parent

        def link(match: re.Match[str]) -> str:
            uri = in_site((source.parent / match[0]).resolve())
            return Path(os.path.relpath(uri, folder)).as_posix()

        return LINK.sub(link, source.read_text("utf-8"))

    for page in files.documentation_pages():
        page.content_string = relinked(DOCS / page.src_uri)
    files.append(File.generated(config, "index.md", content=relinked(ROOT / "README.md")))
