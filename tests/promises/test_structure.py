"""Rules of the source's structure that import-linter has no contract for."""

import ast
import re
from graphlib import TopologicalSorter

import grimp

from tests.downloads import ROOT

SOURCES = {
    str(file.relative_to(ROOT)): ast.parse(file.read_text()) for file in ROOT.glob("src/**/*.py")
}


def nodes(kind):
    for path, tree in SOURCES.items():
        yield from ((f"{path}:{n.lineno}", n) for n in ast.walk(tree) if isinstance(n, kind))


def test_no_module_is_in_an_import_cycle():
    graph = grimp.build_graph("kubewright", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # A cycle raises, and names its modules.
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_method_only_raises():
    """A class that cannot do something does not have the method."""
    assert [
        f"{where} {method.name}"
        for where, kind in nodes(ast.ClassDef)
        for method in kind.body
        if isinstance(method, ast.FunctionDef)
        and [type(each) for each in method.body if not isinstance(each, ast.Expr)] == [ast.Raise]
        and all(isinstance(each.value, ast.Constant) for each in method.body[:-1])
    ] == []


def test_every_link_between_the_docs_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
