"""Finds each error that a module raises, and the tests on the way to it. Knows nothing of settings."""

import ast
import pickle
import re
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from . import fetch

RAISES = re.compile(r"\braise |\bassert |parser\.error\(|\b_raise_\w+\(|(?:verify|validate|check)\w*\(|unsupported")
CHECKER = re.compile(r"verify|validate|check")
# Such an assert is there for the type checker, or tests a tensor.
ROUTINE_ASSERT = re.compile(r"isinstance\(|is not None$|\.(?:shape|ndim|size\(|dim\(|numel\(|is_contiguous|stride)")
# A list of what is wrong, which one raise then prints.
REASONS = re.compile(r"\w*(?:unsupported|reasons|errors|blockers|conflicts|incompatible|problems)\w*\.append")
PERCENT_FIELD = re.compile(r"%[-.\d]*[sdrf]")
BRACE_FIELD = re.compile(r"\{[^{}]*\}")
# Locals are replaced by their definitions, through this many others.
DEEPEST_DEFINITION = 3


class Test(NamedTuple):
    source: str
    # It is the test nearest to the raise. The others only lead there.
    is_nearest: bool


class Raise(NamedTuple):
    cls: str
    function: str
    exception: str
    # Fixed text and the source of filled-in values, by turns. The first and last are text.
    message: tuple[str, ...]
    tests: tuple[Test, ...]


# The `exception` of a call to a checking function, whose name is then the `message`.
CALL = "()"
# The `exception` of an item that is added to a list of reasons.
REASON = "[]"


class Local(NamedTuple):
    value: ast.expr
    # Those that it was defined from.
    names: "Locals"


Locals = dict[str, Local]
# A test, whether it held, and the locals at that point.
Branch = tuple[ast.expr, bool, Locals]


def inlined(node: ast.AST, names: Locals, depth: int = DEEPEST_DEFINITION) -> ast.AST:
    """A copy with each known local replaced by its definition."""
    if isinstance(node, ast.Name):
        return inlined(*names[node.id], depth - 1) if depth and node.id in names else node
    if isinstance(node, ast.NamedExpr):
        return inlined(node.value, names, depth)
    if isinstance(node, ast.Constant) or not node._fields:
        return node

    def copy(value: object) -> object:
        if isinstance(value, list):
            return [copy(item) for item in value]
        return inlined(value, names, depth) if isinstance(value, ast.AST) else value

    return type(node)(**{name: copy(value) for name, value in ast.iter_fields(node)})


def pieces(node: ast.AST) -> list[str | ast.AST]:
    """The fixed text and the values that an expression joins."""
    match node:
        case ast.Constant(value=str() as text):
            return [text]
        case ast.JoinedStr(values=values) | ast.Tuple(elts=values):
            return [piece for value in values for piece in pieces(value)]
        case ast.FormattedValue(value=value):
            return pieces(value) if isinstance(value, ast.Constant | ast.JoinedStr) else [value]
        case ast.BinOp(op=ast.Add()):
            return pieces(node.left) + pieces(node.right)
        case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str() as text)):
            return with_blanks(PERCENT_FIELD.split(text))
        case ast.Call(func=ast.Attribute(attr="format", value=ast.Constant(value=str() as text))):
            return with_blanks(BRACE_FIELD.split(text))
    return [node]


def with_blanks(texts: list[str]) -> list[str | ast.AST]:
    joined: list[str | ast.AST] = [piece for text in texts for piece in (text, ast.Constant(value=None))]
    return joined[:-1]


def message_of(node: ast.AST) -> tuple[str, ...]:
    parts = [""]
    for piece in pieces(node):
        if isinstance(piece, str):
            parts[-1] += piece
        else:
            parts += [ast.unparse(piece), ""]
    return tuple(parts)


def leaves(body: list[ast.stmt]) -> bool:
    return bool(body) and isinstance(body[-1], ast.Return | ast.Continue)


def tested_by(subject: ast.expr, case: ast.match_case) -> ast.expr:
    if isinstance(case.pattern, ast.MatchValue):
        return ast.Compare(subject, [ast.Eq()], [case.pattern.value])
    return ast.Call(ast.Name(id="matches"), [subject], [])


class Walker:
    """Follows one function from top to bottom."""

    def __init__(self, cls: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.cls, self.function = cls, function
        self.found: list[Raise] = []
        self.assigned: set[str] = set()
        self.walk(function.body, [], self.validated_field())

    def validated_field(self) -> Locals:
        """A pydantic validator's parameter stands for the field."""
        for decorator in self.function.decorator_list:
            match decorator, self.function.args.args:
                case ast.Call(func=ast.Name(id="field_validator"), args=[ast.Constant(value=field)]), [_, value, *_]:
                    return {value.arg: Local(ast.Attribute(value=ast.Name(id="self"), attr=str(field)), {})}
        return {}

    def add(self, exception: str, message: tuple[str, ...], path: list[Branch], nearest: int) -> None:
        tests = []
        for index, (test, held, names) in enumerate(path):
            source = ast.unparse(inlined(test, names))
            tests.append(Test(source if held else f"not ({source})", index == nearest))
        self.found.append(Raise(self.cls, self.function.name, exception, message, tuple(tests)))

    def define(self, name: str, value: ast.expr, names: Locals) -> Locals:
        self.assigned.add(name)
        # An empty collection is filled later, and a config's name says more than its constructor's arguments.
        is_empty = isinstance(value, ast.Dict) or (isinstance(value, ast.List) and not value.elts)
        if is_empty or (name.endswith("_config") and "Config(" in ast.unparse(value)):
            return {other: known for other, known in names.items() if other != name}
        return names | {name: Local(value, names)}

    def branch(self, body: list[ast.stmt], path: list[Branch], names: Locals, nearest: int) -> set[str]:
        """Walks a block, and gives the locals that it may have changed."""
        outer, self.assigned = self.assigned, set()
        self.walk(body, path, names, nearest)
        changed, self.assigned = self.assigned, outer | self.assigned
        return changed

    def walk(self, body: list[ast.stmt], path: list[Branch], names: Locals, nearest: int = -1) -> None:
        for node in body:
            changed: set[str] = set()
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(
                    target=ast.Name(id=name), value=ast.expr() as value
                ):
                    names = self.define(name, value, names)
                case ast.If(test=test):
                    for named in ast.walk(test):
                        if isinstance(named, ast.NamedExpr):
                            names = self.define(named.target.id, named.value, names)
                    changed = self.branch(node.body, [*path, (test, True, names)], names, len(path))
                    changed |= self.branch(node.orelse, [*path, (test, False, names)], names, len(path))
                    if leaves(node.body) != leaves(node.orelse):
                        path, nearest = [*path, (test, leaves(node.orelse), names)], len(path)
                case ast.Raise(exc=ast.Call(func=exception, args=[message, *_])):
                    name = ast.unparse(exception).rpartition(".")[2]
                    self.add(name, message_of(inlined(message, names)), path, nearest)
                case ast.Assert(test=test, msg=ast.expr() as message):
                    self.add("AssertionError", message_of(inlined(message, names)), [*path, (test, False, names)], len(path))
                case ast.Assert(test=test):
                    if not ROUTINE_ASSERT.search(source := ast.unparse(test)):
                        self.add("assert", (f"assert {source}",), [*path, (test, False, names)], len(path))
                case ast.Expr(value=ast.Call() as call):
                    self.call(call, path, names, nearest)
                case ast.Match(subject=subject, cases=cases):
                    for case in cases:
                        changed |= self.branch(case.body, [*path, (tested_by(subject, case), True, names)], names, len(path))
                case ast.Try():
                    changed = self.branch(node.body + node.orelse + node.finalbody, path, names, nearest)
                    for handler in node.handlers:
                        changed |= self.branch(handler.body, [*path, (ast.Name(id="caught"), True, {})], names, len(path))
                case ast.For() | ast.AsyncFor() | ast.While() | ast.With() | ast.AsyncWith() | ast.FunctionDef():
                    changed = self.branch(node.body, path, names, nearest)
                case ast.AugAssign(target=ast.Name(id=name)):
                    changed = {name}
                    self.assigned.add(name)
            if changed:
                names = {name: value for name, value in names.items() if name not in changed}

    def call(self, call: ast.Call, path: list[Branch], names: Locals, nearest: int) -> None:
        function = ast.unparse(call.func)
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if function.endswith("parser.error") and arguments:
            self.add("error", message_of(inlined(arguments[0], names)), path, nearest)
        elif function in RAISING_HELPERS and arguments:
            before, after = RAISING_HELPERS[function]
            message = ast.JoinedStr(values=[ast.Constant(value=before), arguments[0], ast.Constant(value=after)])
            self.add("NotImplementedError", message_of(inlined(message, names)), path, nearest)
        elif REASONS.fullmatch(function) and arguments:
            self.add(REASON, message_of(inlined(arguments[0], names)), path, nearest)
        elif CHECKER.search(function):
            self.add(CALL, (function.rpartition(".")[2],), path, -1)


# Functions of engine/arg_utils.py, with the text that they put around their argument.
RAISING_HELPERS = {
    "_raise_or_fallback": ("VLLM_USE_V1=1 is not supported with ", "."),
    "_raise_unsupported_error": ("", " is not supported. We recommend to remove "),
}


def definitions(text: str, indent: str) -> list[str]:
    """Cuts source before each class or function at this indentation, and before its decorators."""
    starts = [0]
    is_decorated = False
    for found in re.finditer(rf"\n{indent}(@|def |async def |class )", text):
        if not is_decorated:
            starts.append(found.start() + 1)
        is_decorated = found[1] == "@"
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def functions(text: str) -> Iterator[str]:
    """Each function as a module by itself. Few change between releases, so few need parsing again."""
    for definition in definitions(text, ""):
        if cls := re.search(r"^class (\w+)", definition, re.MULTILINE):
            yield from (f"class {cls[1]}:\n{method}" for method in definitions(definition, "    ")[1:])
        else:
            yield definition


@cache
def of_function(text: str) -> tuple[Raise, ...]:
    if not RAISES.search(text):
        return ()
    try:
        module = ast.parse(text)
    except SyntaxError:
        # The cut fell inside a string, such as an example in a docstring.
        return ()
    found: list[Raise] = []
    for node in module.body:
        cls, members = (node.name, node.body) if isinstance(node, ast.ClassDef) else ("", [node])
        for member in members:
            if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                found += Walker(cls, member).found
    return tuple(found)


def of_module(text: str) -> list[Raise]:
    return [found for function in functions(text) for found in of_function(function)]


class Cache:
    """What each cached module raises. It is saved between runs, until this file changes."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"raises-{zlib.crc32(Path(__file__).read_bytes()):08x}.pickle"
        self.known: dict[str, list[Raise]] = pickle.loads(self.path.read_bytes()) if self.path.exists() else {}
        self.saved = len(self.known)

    def of(self, module: Path) -> list[Raise]:
        if module.name not in self.known:
            self.known[module.name] = of_module(module.read_text())
        return self.known[module.name]

    def save(self) -> None:
        if len(self.known) > self.saved:
            fetch.write(self.path, pickle.dumps(self.known))
            self.saved = len(self.known)
