"""A Sphinx extension that shows a linked notebook or Python file as a page of the manual.

MyST makes a download of every link to a file outside docs/. This points those links at pages, and
writes the pages. A notebook is shown with its stored outputs, and is not run.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from nbconvert import HTMLExporter
from sphinx.addnodes import download_reference
from sphinx.application import Sphinx

ROOT = Path(__file__).resolve().parent.parent
LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"
TABLE_STYLE = "<style>.cell table { font-size: 85% } .cell :is(td, th) { padding: 0 8px }</style>"


def shown_files(app: Sphinx) -> dict[str, Path]:
    """The files that get a page, each by the name of its copy among the downloads."""
    files = {
        str(copy): (app.srcdir / path).resolve() for path, (_, copy) in app.env.dlfiles.items()
    }
    return {copy: path for copy, path in files.items() if path.suffix in (".ipynb", ".py")}


def page_of(path: Path) -> str:
    return f"files/{path.relative_to(ROOT).as_posix()}"


def link_to_pages(app: Sphinx, doctree: nodes.document, page: str) -> None:
    files = shown_files(app)
    for link in list(doctree.findall(download_reference)):
        if path := files.get(link.get("filename")):
            address = app.builder.get_relative_uri(page, page_of(path))
            link.replace_self(nodes.reference("", "", *link.children, refuri=address))


def write_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    for copy, path in shown_files(app).items():
        page = page_of(path)
        top = "../" * page.count("/")
        name = html.escape(path.relative_to(ROOT).as_posix())
        download = f'<p><a download href="{top}_downloads/{copy}">Download {name}</a></p>'
        if path.suffix == ".ipynb":
            body = TABLE_STYLE + download + notebook_as_html(path, top)
        else:
            code = app.builder.highlighter.highlight_block(path.read_text("utf-8"), "python")
            body = f"<h1>{html.escape(path.name)}</h1>{download}{code}"
        yield page, {"title": html.escape(path.name), "body": body}, "page.html"


def notebook_as_html(path: Path, top: str) -> str:
    """`top` is the way from the notebook's page to the top of the manual."""
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.metadata["alt"] = "The picture that the code above draws"
            # A live widget needs a kernel. Its picture is a separate output, which stays.
            cell.outputs = [out for out in cell.outputs if LIVE_WIDGET not in out.get("data", {})]
        else:
            cell.source = re.sub(r"\]\(\.\./docs/(.+?)\.md", rf"]({top}\1.html", cell.source)
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    return exporter.from_notebook_node(notebook)[0]


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", link_to_pages)
    app.connect("html-collect-pages", write_pages)
