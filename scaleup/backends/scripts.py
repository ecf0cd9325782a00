"""A function's source as a script that runs alone: with the imports, constants and helpers that it uses."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from pathlib import Path

_OWN, _HOME_OF_THE_SOLVER = "scaleup.backends.", "scaleup.regression.fitting"


def own_file(module: str) -> Path:
    return Path(__file__).with_name(module.removeprefix(_OWN) + ".py")


def script_of(file: Path, name: str) -> str | None:
    """None if the file does not define the name at its top level. Helpers from scaleup's backends are copied in."""
    if not any(name in _bound_by(statement) for statement in _statements(file)):
        return None
    imports: dict[str, None] = {}
    body = dict.fromkeys(_needed(file, {name: name}, imports))
    parts = [f"\n\n{code}\n\n" if code.startswith(("def ", "class ", "@")) else f"{code}\n" for code in body]
    ordered = sorted(imports, key=lambda line: (not line.startswith("from __future__"), line.startswith("from"), line))
    return (
        "\n".join([*ordered, "", *("".join(parts).replace("\n" * 4, "\n" * 3).splitlines())])
        .strip()
        .replace("\n" * 4, "\n" * 3)
    )


def returns_details(file: Path, name: str) -> bool:
    """By its annotation."""
    functions = (node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.FunctionDef))
    return any(node.name == name and node.returns and "dict" in ast.unparse(node.returns) for node in functions)


def _needed(file: Path, names: dict[str, str], imports: dict[str, None]) -> Iterator[str]:
    """The statements that define these names, each under its given alias, in an order in which they run."""
    statements, wanted = _statements(file), set(names)
    chosen: list[ast.stmt] = []
    while more := [node for node in statements if node not in chosen and _is_needed(node, wanted, file)]:
        chosen += more
        wanted |= {node.id for statement in more for node in ast.walk(statement) if isinstance(node, ast.Name)}
    for statement in (deepcopy(node) for node in statements if node in chosen):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [alias for alias in statement.names if _name_of(alias) in wanted]
            if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(_OWN):
                aliases = {alias.name: _name_of(alias) for alias in statement.names}
                yield from _needed(own_file(statement.module or ""), aliases, imports)
            else:
                if isinstance(statement, ast.ImportFrom) and statement.module == _HOME_OF_THE_SOLVER:
                    statement.module = "scaleup"
                imports[ast.unparse(statement)] = None
            continue
        if isinstance(statement, ast.FunctionDef):
            statement.name = names.get(statement.name, statement.name)
        yield ast.unparse(statement)


def _is_needed(statement: ast.stmt, wanted: set[str], file: Path) -> bool:
    """In scaleup's files, a call at the top level sets the library up."""
    is_set_up = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return bool(_bound_by(statement) & wanted) or (is_set_up and file.parent == Path(__file__).parent)


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return set(map(_name_of, statement.names))
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return set()
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _name_of(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _statements(file: Path) -> list[ast.stmt]:
    return _parsed(file.read_bytes())


@cache
def _parsed(source: bytes) -> list[ast.stmt]:
    return list(_WithoutAnnotations().visit(ast.parse(source)).body)


class _WithoutAnnotations(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        for inner in ast.walk(node.args):
            if isinstance(inner, ast.arg):
                inner.annotation = None
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return node  # a dataclass needs its own

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.copy_location(ast.Assign([node.target], node.value), node) if node.value else node
