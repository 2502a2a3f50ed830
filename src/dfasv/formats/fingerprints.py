"""A digest of what a Python file computes, which its comments and messages do not change."""

import ast
from pathlib import Path

from dfasv.formats.files import digest

SPEAKING = {"say", "log", "print", "Parser", "add_argument", "UserError", "BadAudio", "TwoSides"}


class _WithoutWords(ast.NodeTransformer):
    """Drops docstrings, annotations, and the text that is only shown to people."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        if isinstance(node.value, ast.Constant):
            return None
        if isinstance(node.value, ast.Call) and _called(node.value) in SPEAKING:
            return None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        notes_problem = _called(node) == "append" and ast.unparse(node.func) == "problems.append"
        if _called(node) in SPEAKING or notes_problem:
            return ast.Constant(None)
        if _called(node) == "setting":  # its value is in the stamp, and the rest is help
            return ast.Constant(None)
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise()

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)


def _called(call: ast.Call) -> str:
    return getattr(call.func, "id", getattr(call.func, "attr", ""))


def _outline(node: object) -> object:
    """As ast.dump, but without empty fields, which differ between versions of Python."""
    if isinstance(node, ast.AST):
        fields = ((name, _outline(value)) for name, value in ast.iter_fields(node))
        return [type(node).__name__, {name: value for name, value in fields if value}]
    if isinstance(node, list):
        return [_outline(item) for item in node]
    return None if node is None else repr(node)


def fingerprint(path: Path) -> str:
    source = path.read_bytes()
    try:
        return digest(_outline(_WithoutWords().visit(ast.parse(source))))
    except SyntaxError, ValueError:  # another kind of file, or a script that fails when it runs
        return digest(source)
