"""Sphinx's settings for the manual: `make docs`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))  # for file_pages.py

project = html_title = "tripeaks-env"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "file_pages"]
html_theme = "furo"
html_show_copyright = False
html_copy_source = False
default_role = "literal"  # so that a docstring's `name` is code, as in Markdown
myst_heading_anchors = 4
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
