"""Turns the source of one SGLang build into rows of the settings table, without running it.

A flag is defined by a call of `add_argument`, or by a field with an `A[type, Arg(...)]` annotation.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from vllm_table.extract import Row

Options = dict[str, ast.expr]
# A `new_flag` that is one flag, perhaps with a value. Others are advice in words.
SUCCESSOR = re.compile(r"(--[\w-]+)(?:[ =](\w+))?")


@dataclass(frozen=True)
class Flag:
    """A flag, with the keywords that `add_argument` gets for it."""

    names: list[str]
    options: Options

    def text(self, option: str) -> str:
        return ast.unparse(self.options[option]) if option in self.options else ""


def flag_of(field: str) -> str:
    return "--" + field.replace("_", "-")


def keywords(call: ast.Call) -> Options:
    return {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def constant(node: ast.expr | None) -> object:
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return None


def subscript(node: ast.expr, *names: str) -> list[ast.expr] | None:
    """The items between the brackets of `NAME[...]`."""
    if not isinstance(node, ast.Subscript) or ast.unparse(node.value) not in names:
        return None
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def without_none(hint: ast.expr) -> ast.expr:
    if isinstance(hint, ast.BinOp) and ast.unparse(hint.right) == "None":
        return hint.left
    return (subscript(hint, "Optional") or [hint])[0]


def annotated_flag(field: str, annotation: ast.expr) -> Flag | None:
    """Follows `add_cli_args_from_dataclass` in sglang/srt/arg_groups/arg_utils.py."""
    hint, *metadata = subscript(annotation, "A", "Annotated") or [annotation]
    calls = {ast.unparse(item.func): item for item in metadata if isinstance(item, ast.Call)}
    if "Arg" not in calls and len(calls) == len(metadata):
        return None
    options = keywords(calls["Arg"]) if "Arg" in calls else {}
    if constant(options.get("no_cli")):
        return None
    hint = without_none(hint)
    if values := subscript(hint, "Literal"):
        options.setdefault("choices", ast.List(values, ast.Load()))
    elif subscript(hint, "List", "list") and "type_parser" not in options:
        options.setdefault("nargs", ast.Constant("+"))
    elif ast.unparse(hint) == "bool":
        options.setdefault("action", ast.Constant("store_true"))
    aliases = constant(options.get("aliases"))
    name = str(constant(options.get("cli_name")) or flag_of(field))
    return Flag([name, *(aliases if isinstance(aliases, list) else [])], options)


class Source:
    def __init__(self, texts: list[str]) -> None:
        statements = [node for text in texts for node in ast.parse(text).body]
        self.classes = {node.name: node for node in statements if isinstance(node, ast.ClassDef)}
        self.constants = {
            ast.unparse(node.targets[0]): node.value for node in statements if isinstance(node, ast.Assign)
        }
        self.fields = {
            ast.unparse(node.target): node
            for record in self.classes.values()
            if record.name == "ServerArgs" or any(map(self.is_namespace_path, record.body))
            for node in record.body
            if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation)[:20]
        }

    @staticmethod
    def is_namespace_path(node: ast.stmt) -> bool:
        return isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_NS_PATH"

    def flags(self) -> Iterator[Flag]:
        for name, field in self.fields.items():
            if flag := annotated_flag(name, field.annotation):
                yield flag
        for method in self.classes["ServerArgs"].body:
            if isinstance(method, ast.FunctionDef) and method.name == "add_cli_args":
                for node in ast.walk(method):
                    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".add_argument"):
                        names = [name for name in map(constant, node.args) if isinstance(name, str)]
                        if names:
                            yield Flag(names, keywords(node))

    def is_refused(self, flag: Flag) -> bool:
        """A removed flag stays in the parser, with an action that only stops the program."""
        if flag.text("action") != "DeprecatedAction":
            return False
        action = ast.walk(self.classes["DeprecatedAction"])
        return "error_message" in flag.options or any(isinstance(node, ast.Raise) for node in action)

    def takes(self, flag: Flag) -> str:
        action = flag.text("action")
        if action.endswith("BooleanOptionalAction"):
            return "negation"
        is_bare = "store_true" in action or "store_false" in action or "store_const" in action
        if action in self.classes and "nargs" not in flag.options:
            is_bare = "nargs=0" in ast.unparse(self.classes[action])
        return "nothing" if is_bare or flag.text("nargs") == "0" else "value"

    def choices(self, node: ast.expr | None) -> list[str] | None:
        """None unless the source spells out every one."""
        match node:
            case ast.Name(name):
                return self.choices(self.constants.get(name))
            case ast.Starred(inner) | ast.Call(ast.Name("list" | "sorted" | "tuple"), [inner]):
                return self.choices(inner)
            case ast.Constant(value):
                return [] if value is None else [str(value)]
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                parts = [self.choices(item) for item in items]
            case ast.BinOp(left, ast.Add(), right):
                parts = [self.choices(left), self.choices(right)]
            case _:
                return None
        return None if None in parts else [choice for part in parts for choice in part or []]

    def canonical(self, flag: Flag) -> str:
        """The name that is also a field, since the log and `Engine(...)` use that."""
        fields = (name for name in flag.names if name[2:].replace("-", "_") in self.fields)
        return next(fields, flag.names[0])

    def flag_rows(self, flag: Flag) -> Iterator[Row]:
        name, takes = self.canonical(flag), self.takes(flag)
        yield Row(name, "flag", takes)
        yield from (Row(alias, "alias", name) for alias in flag.names if alias != name)
        if takes == "negation":
            yield Row(f"--no-{name[2:]}", "negates", name)
        if flag.text("nargs") in ("'+'", "'*'"):
            yield Row(name, "several", "")
        elif choices := self.choices(flag.options.get("choices")):
            yield Row(name, "closed", "")
            yield from (Row(name, "choice", choice) for choice in choices if choice)
        if successor := SUCCESSOR.fullmatch(str(constant(flag.options.get("new_flag")))):
            new, value = successor.groups()
            keeps_value = takes == "value" and not new.startswith("--enable-")
            yield Row(name, "replaced-by", f"{new} {value or '{}' * keeps_value}".strip())


def rows(texts: list[str]) -> set[Row]:
    source = Source(texts)
    found: set[Row] = set()
    for flag in source.flags():
        if not source.is_refused(flag):
            found.update(source.flag_rows(flag))
    for name, field in source.fields.items():
        if name.startswith("_"):
            continue
        found.add(Row(flag_of(name), "keyword", ""))
        default = constant(field.value)
        if isinstance(default, bool):
            found.add(Row(flag_of(name), "default", str(default).lower()))
        elif isinstance(default, int | float | str) and default != "":
            found.add(Row(flag_of(name), "default", str(default)))
    return found
