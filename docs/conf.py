"""Sphinx's settings for `make docs`. The pages stay plain Markdown, and nothing is fetched."""

import re
from pathlib import Path

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from pytorch_lightning import LightningDataModule, LightningModule

import torch_geometric_fair

PACKAGE = Path(torch_geometric_fair.__file__).parent
# Lightning and torch call these, and describe them.
HOOKS = {*dir(LightningModule), *dir(LightningDataModule)} - {"forward"}

project = PACKAGE.name
version = release = torch_geometric_fair.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "sphinx_rtd_theme"
html_show_copyright = False
html_math_renderer = "mathml"
myst_heading_anchors = 6
napoleon_use_ivar = True
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"  # expanded aliases would bury the descriptions
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": "object"}
autodoc_member_order = "bysource"


def reference():
    """A section for each subpackage that has an ``__all__``, which autodoc then follows."""
    yield f"## load\n```{{eval-rst}}\n.. autofunction:: {project}.load\n```\n"
    for path in sorted(PACKAGE.glob("*/**/__init__.py")):
        if re.search(r"^__all__\b", path.read_text("utf-8"), re.MULTILINE):
            name = ".".join(path.parent.relative_to(PACKAGE).parts)
            yield f"## {name}\n```{{eval-rst}}\n.. automodule:: {project}.{name}\n```\n"


def complete_page(app, name, source):
    if name == "api":
        source[0] += "\n" + "\n".join(reference())
    if name == "index":
        linked = dict.fromkeys(re.findall(r"\]\(([\w-]+)\.md\)", source[0]))
        source[0] += "\n```{toctree}\n:hidden:\n" + "\n".join(linked) + "\n```\n"


def skip_what_is_not_ours(app, what, name, member, skip, options):
    """Our classes show what they inherit from us, but not the hundreds of members of torch's."""
    member = getattr(member, "fget", getattr(member, "func", member))  # within a property
    is_ours = str(getattr(member, "__module__", "")).startswith(project)
    return skip or not is_ours or name in HOOKS


def write_mathml(translator, node):
    """Browsers draw MathML themselves, where MathJax would come from another site."""
    latex = re.sub(r"\\[bB]igg?\b", "", node.astext())  # docutils lacks these sizes
    translator.body.append(tex2mathml(latex, isinstance(node, nodes.math_block)))
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", complete_page)
    app.connect("autodoc-skip-member", skip_what_is_not_ours)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
