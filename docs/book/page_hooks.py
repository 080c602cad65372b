"""A Sphinx extension that adapts the lessons and pages as they are read. No file is edited."""

import ast
import json
import re
from pathlib import Path
from textwrap import indent

import nbformat
from jinja2 import Template
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output
from slider_cells import is_slider_cell
from sphinx.application import Sphinx
from table_files import BUILD_DIRECTORY, FIGURES_DIRECTORY, export_csv, export_latex

from dfe_lib import __version__
from dfe_lib.data.shipped import SHIPPED

FRAMES_DIRECTORY = BUILD_DIRECTORY / "frames"
WHEEL_PATH = BUILD_DIRECTORY / f"dfe_lib-{__version__}-py3-none-any.whl"
SLIDERS_TEMPLATE_PATH = Path(__file__).with_name("sliders.html.jinja")

# The search lists these pages first. It would otherwise look for "open" and "set" separately.
INDEX_TERMS = {
    "docs/your-faces": ["open-set", "open set", "impostor"],
    "docs/glossary": ["grayscale", "greyscale", "enroll", "normalization", "FPIR", "FNIR"],
}

SLIDERS_BLOCK = re.compile(r"<!-- sliders: (\w+) -->(.*?)<!-- end -->", re.S)
GENERATED_TABLE_BLOCK = re.compile(r"^<!-- generated: ([^>]+\.csv) -->.*?<!-- end -->", re.M | re.S)


def format_download_link(label: str, path: Path) -> str:
    """Format a MyST link to a file, which Sphinx then copies into the site."""
    return f"{{download}}`{label} </{path.relative_to(SHIPPED).as_posix()}>`"


def format_sliders(stem: str, alt: str, docname: str) -> str:
    """Format the range inputs and the initial frame of lesson `stem` for the page `docname`."""
    manifest = json.loads((FRAMES_DIRECTORY / stem / "manifest.json").read_text("utf-8"))
    frames_url = f"{'../' * docname.count('/')}_static/{stem}"
    template = Template(SLIDERS_TEMPLATE_PATH.read_text("utf-8"), autoescape=True)
    return template.render(manifest, frames_url=frames_url, alt=alt)


def format_table_links(csv_path: Path, label: str) -> str:
    """Format links to a table's CSV and LaTeX."""
    csv_link = format_download_link("CSV", csv_path)
    latex_link = format_download_link("LaTeX", export_latex(csv_path))
    return f"Download {label} as {csv_link} or {latex_link}."


def add_table_links(cell: NotebookNode, notebook_stem: str) -> None:
    """Add download links after each output that is a table."""
    outputs = []
    for index, output in enumerate(cell.outputs):
        outputs.append(output)
        bundle = output.get("data", {})
        if "<table" in bundle.get("text/html", ""):
            default_stem = f"{notebook_stem}_{cell.execution_count}_{index + 1}"
            links = format_table_links(export_csv(bundle, default_stem), "this table")
        elif "claims-table" in cell.metadata.get("tags", []):
            links = format_table_links(FIGURES_DIRECTORY / "claims.csv", "all claims")
        else:
            continue
        outputs.append(new_output("display_data", {"text/markdown": links}))
    cell.outputs = outputs


def fold_boilerplate(cell: NotebookNode) -> None:
    """Fold the source of a cell that mostly imports, or that lays out panels or sliders."""
    statements = ast.parse(cell.source).body
    imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
    if len(imports) > 2 * len(statements) / 3:
        subject = "imports"
    elif is_slider_cell(cell) or "panels(" in cell.source:
        subject = "plotting code"
    else:
        return
    cell.metadata.tags = sorted({*cell.metadata.get("tags", []), "hide-input"})
    prompts = {"code_prompt_show": f"Show the {subject}", "code_prompt_hide": f"Hide the {subject}"}
    cell.metadata.setdefault("mystnb", {}).update(prompts)


def adapt_notebook(source: str, docname: str) -> str:
    """Adapt the JSON `source` of a lesson to the book."""
    notebook = nbformat.reads(source, 4)
    path = SHIPPED / f"{docname}.ipynb"
    has_frames = (FRAMES_DIRECTORY / path.stem).exists()
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        fold_boilerplate(cell)
        add_table_links(cell, path.stem)
        cell.outputs = [
            output for output in cell.outputs if "Not solved yet" not in output.get("text", "")
        ]
        if has_frames and is_slider_cell(cell):
            html = format_sliders(path.stem, cell.metadata.mystnb.image.alt, docname)
            cell.outputs = [new_output("display_data", {"text/html": html})]
    notebook_link = format_download_link("Download this notebook", path)
    links = f"{notebook_link}, and [install its library](#install-the-wheel)."
    notebook.cells.insert(1, new_markdown_cell(links))
    return nbformat.writes(notebook)


def adapt_markdown(source: str, docname: str) -> str:
    """Link the files of generated tables, add index terms, and fill in the home page."""

    def append_table_links(block: re.Match[str]) -> str:
        paths = [FIGURES_DIRECTORY / name for name in block[1].split()]
        links = [format_table_links(path, f"`{path.stem}`") for path in paths]
        return f"{block[0]}\n\n{' '.join(links)}\n"

    def expand_sliders(block: re.Match[str]) -> str:
        stem, introduction = block.groups()
        if not (FRAMES_DIRECTORY / stem).exists():
            return ""
        notebook = nbformat.read(SHIPPED / "notebooks" / f"{stem}.ipynb", 4)
        alt = next(filter(is_slider_cell, notebook.cells)).metadata.mystnb.image.alt
        return f"{introduction}\n{format_sliders(stem, alt, docname)}\n"

    if docname in INDEX_TERMS:
        entries = "\n".join(f"! {term}" for term in INDEX_TERMS[docname])
        source = f"```{{eval-rst}}\n.. index::\n{indent(entries, '   ')}\n```\n\n{source}"
    source = GENERATED_TABLE_BLOCK.sub(append_table_links, source)
    source = SLIDERS_BLOCK.sub(expand_sliders, source)
    source = source.replace("WHEEL_LINK", format_download_link("the wheel", WHEEL_PATH))
    return source.replace("WHEEL_NAME", WHEEL_PATH.name)


def adapt_source(app: Sphinx, docname: str, sources: list[str]) -> None:
    """Handle the event `source-read`, which passes the source in a list of one item."""
    is_notebook = app.env.doc2path(docname).suffix == ".ipynb"
    adapt = adapt_notebook if is_notebook else adapt_markdown
    sources[0] = adapt(sources[0], docname)


def setup(app: Sphinx) -> None:
    app.connect("source-read", adapt_source)
    if FRAMES_DIRECTORY.exists():
        app.config.html_static_path += [str(FRAMES_DIRECTORY), "sliders.js"]
        app.add_js_file("sliders.js", loading_method="defer")
