"""Writes the files that repeat include/dunnock/operators.hpp, for C++ and for Python.

They are committed, so that building needs no Python and the package's source is whole.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Written by tools/mirror_operators.py from include/dunnock/operators.hpp. Don't edit it."
WIDTH = 100
# Builder has a method for each of the first four, and attributes are a dict.
NOT_IN_PYTHON = {"If", "Loop", "ReadVariable", "WriteVariable", "Attribute"}
# For a field's type, its annotation and its empty value. Enums and structs keep their names.
PYTHON_TYPES = {
    "bool": ("bool", "False"),
    "int": ("int", "0"),
    "std::int64_t": ("int", "0"),
    "std::uint32_t": ("int", "0"),
    "std::uint64_t": ("int", "0"),
    "float": ("float", "0"),
    "DataType": ("DTypeLike", '"float32"'),
    "std::string": ("str", '""'),
    "std::vector<int>": ("Sequence[int]", "()"),
    "std::vector<std::int64_t>": ("Sequence[int]", "()"),
    "std::vector<std::byte>": ("bytes", 'b""'),
    "std::vector<Attribute>": ("Mapping[str, Any]", "field(default_factory=dict)"),
}
COMMENT = r"((?:^ *///[^\n]*\n)*)"
STRUCT = re.compile(COMMENT + r"^struct (\w+) \{(|\n.*?\n)\};$", re.M | re.S)
ENUM = re.compile(COMMENT + r"^enum class (\w+)(?: : \S+)? \{(.*?)\};$", re.M | re.S)
HEADING = re.compile(r"^// ([^\n]*)\n\n.*?^struct (\w+)", re.M | re.S)
REMARK = r"(?: *///< ([^\n]*))?"
FIELD = re.compile(COMMENT + r"^  ([\w:<>,\s]+?)\s+(\w+)(?:\{\}| = ([^;]+));" + REMARK, re.M)
ENUMERATOR = re.compile(COMMENT + r"()[ ]*(\w+)() *(?:,|\Z)" + REMARK, re.M)


@dataclass(frozen=True)
class Member:
    """A field, or an enumerator, which has no type or default."""

    comment: str
    type: str
    name: str
    default: str


@dataclass(frozen=True)
class Declaration:
    comment: str
    name: str
    members: list[Member]


@dataclass(frozen=True)
class Header:
    enums: list[Declaration]
    structs: list[Declaration]
    operators: list[str]
    headings: dict[str, str]  # By the first struct under each.


def prose(comment: str) -> str:
    return " ".join(comment.replace("///", "").split())


def declarations(text: str, outer: re.Pattern[str], inner: re.Pattern[str]) -> list[Declaration]:
    found = []
    for comment, name, body in outer.findall(text):
        if unread := inner.sub("", body).strip():
            raise SystemExit(f"{name} has more than names, defaults and /// comments: {unread}")
        members = [
            Member(prose(f"{above} {beside}"), type_name, member, default)
            for above, type_name, member, default, beside in inner.findall(body)
        ]
        found.append(Declaration(prose(comment), name, members))
    return found


def read_header(text: str) -> Header:
    body, variant = text.split("namespace op {")[1].split("using Operator =")
    return Header(
        declarations(body, ENUM, ENUMERATOR),
        declarations(body, STRUCT, FIELD),
        re.findall(r"op::(\w+)", variant),
        {struct: heading for heading, struct in HEADING.findall(body)},
    )


def wrap(text: str, first: str, rest: str) -> str:
    lines = textwrap.wrap(
        text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )
    return "".join(line + "\n" for line in lines)


def operator_list(header: Header, data_type: Declaration) -> Iterator[str]:
    def row(macro: str, *arguments: str) -> str:
        return wrap(f"{macro}({', '.join(arguments)})", "", " " * (len(macro) + 1))

    def enum_row(scope: str, enum: Declaration) -> str:
        names = (f'"{each.name}"' for each in enum.members)
        return row("DUNNOCK_ENUM", scope + enum.name, f'"{enum.name}"', *names)

    yield f"// {NOTICE}\n// Define the macros of the rows that you want, and then include it.\n"
    yield "\n#ifdef DUNNOCK_OPERATOR\n"
    yield from (row("DUNNOCK_OPERATOR", name) for name in header.operators)
    yield "#undef DUNNOCK_OPERATOR\n#endif\n\n#ifdef DUNNOCK_ENUM\n"
    yield enum_row("", data_type)
    yield from (enum_row("op::", enum) for enum in header.enums)
    yield "#undef DUNNOCK_ENUM\n#endif\n\n#ifdef DUNNOCK_STRUCT\n"
    for struct in header.structs:
        fields = (f"DUNNOCK_FIELD({each.name})" for each in struct.members)
        yield row("DUNNOCK_STRUCT", struct.name, f'"{struct.name}"', *fields)
    yield "#undef DUNNOCK_STRUCT\n#endif\n"


def choice(enumerator: str) -> str:
    """HardSwish as "hard_swish", with the quotes."""
    return '"' + re.sub(r"(?<!^)(?=[A-Z])", "_", enumerator).lower() + '"'


def for_python(comment: str) -> str:
    """Spells a comment's Enum::Enumerator, and its C++ header, as Python users know them."""
    comment = comment.replace("<dunnock/custom.hpp>", "dunnock.CustomOperator")
    return re.sub(r"\w+::(\w+)", lambda found: choice(found[1]), comment)


def commented(line: str, comment: str) -> str:
    """A line within a class or a list, with the comment beside it, or else above."""
    beside = f"    {line}  # {for_python(comment)}"
    if comment and len(beside) <= WIDTH:
        return beside + "\n"
    return wrap(for_python(comment), "    # ", "    # ") + f"    {line}\n"


def kinds_module(header: Header) -> Iterator[str]:
    yield f"# {NOTICE}\n"
    yield '"""The choices among the attributes in dunnock.op, which offers these names too."""\n'
    yield "\nfrom typing import Literal\n"
    for enum in header.enums:
        yield "\n" + wrap(for_python(enum.comment), "# ", "# ")
        yield f"{enum.name} = Literal[\n"
        yield from (commented(f"{choice(each.name)},", each.comment) for each in enum.members)
        yield "]\n"


def python_field(header: Header, member: Member) -> str:
    if member.type in PYTHON_TYPES:
        annotation, empty = PYTHON_TYPES[member.type]
    elif member.type in (each.name for each in header.structs):
        annotation, empty = member.type, f"{member.type}()"
    elif enum := next((each for each in header.enums if each.name == member.type), None):
        annotation, empty = member.type, choice(enum.members[0].name)
    else:
        raise SystemExit(f"{member.name} is a {member.type}, which PYTHON_TYPES doesn't list")
    if member.type == "DataType":
        default = f'"{member.default.removeprefix("DataType::").lower()}"'
    elif member.type == "bool":
        default = member.default.title()
    elif member.type == "float":
        default = member.default.removesuffix("F")
    else:
        default = for_python(member.default)
    return f"{member.name}: {annotation} = {default if member.default else empty}"


OP_PREFACE = '''"""The operators that a Builder adds.

Each class holds an operator's attributes, and its docstring gives the inputs in order, where `?`
marks an optional one. Spatial operators are channels-last: [batch, spatial..., channels]. Negative
axes count from the end. Inputs that hold sizes, axes or indices are int32 or int64.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import DTypeLike

'''


def op_module(header: Header) -> Iterator[str]:
    yield f"# {NOTICE}\n{OP_PREFACE}from ._kinds import (\n"
    yield from (f"    {name},\n" for name in sorted((e.name for e in header.enums), key=str.lower))
    yield ')\n\n\nclass Operator:\n    """The base of all operators."""\n'
    for struct in header.structs:
        if struct.name in NOT_IN_PYTHON:
            continue
        if heading := header.headings.get(struct.name):
            yield f"\n\n# {heading}\n"
        base = "(Operator)" if struct.name in header.operators else ""
        yield f"\n\n@dataclass(frozen=True)\nclass {struct.name}{base}:\n"
        yield wrap(f'"""{for_python(struct.comment)}"""', "    ", "    ")
        yield "\n" if struct.members else ""
        yield from (commented(python_field(header, each), each.comment) for each in struct.members)


def mirrors() -> dict[Path, str]:
    """What each file should hold."""
    header = read_header((ROOT / "include/dunnock/operators.hpp").read_text("utf-8"))
    enums = declarations((ROOT / "include/dunnock/tensor.hpp").read_text("utf-8"), ENUM, ENUMERATOR)
    data_type = next(enum for enum in enums if enum.name == "DataType")
    return {
        ROOT / "src/ops/operator_list.inc": "".join(operator_list(header, data_type)),
        ROOT / "python/dunnock/_kinds.py": "".join(kinds_module(header)),
        ROOT / "python/dunnock/op.py": "".join(op_module(header)),
    }


if __name__ == "__main__":
    for path, contents in mirrors().items():
        if not path.exists() or path.read_text("utf-8") != contents:
            path.write_text(contents, "utf-8")
