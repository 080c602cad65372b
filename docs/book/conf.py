"""Sphinx's settings for `make book`. The sources are the repository's own files, where they are."""

import re
import sys
from operator import methodcaller
from pathlib import Path

import dfe_lib

sys.path.insert(0, str(Path(__file__).parent))  # for this directory's modules

project = "dfe_lib"
release = dfe_lib.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx_codeautolink",
    "sphinx-mathjax-offline",  # the site carries MathJax, so it needs no network
    "page_hooks",
    "source_pages",
]

# Only the files that the contents name are read, so a reader's own never get into the site.
root_doc = "docs/book/index"
contents = Path(__file__).with_name("index.md").read_text("utf-8")
include_patterns = [f"{root_doc}.md", *re.findall(r"/([\w/-]+\.(?:md|ipynb))>?$", contents, re.M)]
exclude_patterns = [".*", "build"]  # not even searched

nb_execution_mode = "off"
nb_render_markdown_format = "myst"
nb_merge_streams = True
nb_code_prompt_show = "Show the code"
nb_code_prompt_hide = "Hide the code"
codeautolink_concat_default = True  # a cell uses the imports of earlier cells
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
# Links spell a notebook's headings as JupyterLab does. The docs' anchors are Sphinx's own.
myst_heading_anchors = 4
myst_heading_slug_func = methodcaller("replace", " ", "-")
smartquotes_action = "D"  # dashes only: C0' ends in a prime

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
# scikit-learn gives each recogniser methods of its own for routing metadata.
methods = ["decision_function", "fit", "predict", "score", "split", "transform"]
routing = ", ".join(f"set_{method}_request" for method in methods)
# Inherited members are listed, except those that these classes define.
undocumented_bases = ["BaseEstimator", "ClassifierMixin", "TransformerMixin", "tuple", "object"]
undocumented_bases += ["_MetadataRequester", "_SetOutputMixin"]
autodoc_default_options = {
    "members": True,
    "exclude-members": routing,
    "inherited-members": ", ".join(undocumented_bases),
}
python_use_unqualified_type_names = True
napoleon_use_param = False  # arguments that share a description stay together
napoleon_use_ivar = True  # or a field in an Attributes section is described twice
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"dfe_lib {release}"
html_show_copyright = False
html_sourcelink_suffix = ""  # a lesson's source is its notebook, ready to run
html_extra_path = ["index.html"]
html_static_path = ["book.css"]
html_css_files = ["book.css"]
