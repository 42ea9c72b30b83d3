"""Reads the tables in spec/, whose format mpi-compat/README.md describes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Optional

from kinds import KINDS, Kind

ABIS = ("mpich", "openmpi", "abi")
SHAPES = ("nonblocking", "persistent", "split")
FLAGS = ("site", "width", "collective", "hot", "variadic", "c_only", "tool", "removed",
         "extension", "language")
SETTINGS = SHAPES + ("body", "returns", "errors", "abis", "prefix")


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    direction: str = "in"
    # Of an array or a string result: an expression in the other parameters, or "*".
    length: str = ""
    # Of an array of arrays.
    row_length: str = ""
    # The body gets the handle, not the object.
    raw: bool = False
    # MPI goes on using it after the call.
    kept: bool = False

    @property
    def array(self) -> bool:
        return bool(self.length) and self.kind.name != "string"

    def declaration(self, wide: bool = False) -> str:
        c = self.kind.wide if wide and self.kind.wide else self.kind.c
        constant = self.direction == "in" and not c.endswith("*")
        const = "const " if constant else ""
        if self.row_length:
            return f"{c} {self.name}[][{self.row_length}]"
        # Given `name[]`, GCC warns of sentinels such as MPI_STATUSES_IGNORE.
        if self.array or self.kind.by_address:
            return f"{const}{c}* {self.name}"
        if self.direction == "in" or c == "void*":
            return f"{c} {self.name}"
        return f"{c}* {self.name}"


@dataclass(frozen=True)
class Row:
    """One meaning: what a single body implements."""

    name: str
    family: str
    parameters: tuple[Parameter, ...]
    options: dict[str, str]

    def has(self, option: str) -> bool:
        return option in self.options

    @property
    def abis(self) -> list[str]:
        return self.options["abis"].split(",") if self.has("abis") else list(ABIS)

    @property
    def shaped(self) -> bool:
        return any(self.has(shape) for shape in SHAPES)

    @property
    def result(self) -> str:
        return KINDS[self.options["returns"]].c if self.has("returns") else "int"


@dataclass(frozen=True)
class Function:
    """One shape of a row. If it widens, C has it twice: plain, and with _c."""

    name: str
    row: Row
    shape: str
    parameters: tuple[Parameter, ...]

    @property
    def widens(self) -> bool:
        return any(parameter.kind.wide for parameter in self.parameters)

    def c_names(self) -> list[tuple[str, bool]]:
        """Each name, and whether it is the wide one."""
        name = f"{self.row.options.get('prefix', 'MPI')}_{self.name}"
        return [(name, False), (name + "_c", True)] if self.widens else [(name, False)]

    def c_parameters(self, wide: bool) -> str:
        declared = [parameter.declaration(wide) for parameter in self.parameters]
        return ", ".join(declared + ["..."] * self.row.has("variadic")) or "void"


@dataclass(frozen=True)
class Constant:
    name: str
    type: str
    section: str
    # By ABI, without those that lack it.
    values: dict[str, str]
    # Of a handle: its value in Open MPI's Fortran.
    number: Optional[int] = None


@dataclass(frozen=True)
class Table:
    callbacks: list[Function]
    functions: list[Function]
    constants: list[Constant]

    def functions_of(self, abi: str) -> list[Function]:
        return [function for function in self.functions if abi in function.row.abis]


def _parameter(text: str, kinds: dict[str, Kind]) -> Parameter:
    found = re.fullmatch(r"(?:(out|inout) )?(raw )?(kept )?(\w+)(?: (\w+))?"
                         r"(?:\[([^]]+)\])?(?:\[(\d+)\])?", text)
    if not found or found[4] not in kinds:
        raise TableError(f"'{text}' is not [out|inout] [raw] [kept] KIND [NAME][[LENGTH]], "
                         "with a kind from generate/kinds.py or spec/callbacks.txt")
    direction, raw, kept, kind, name, length, row_length = found.groups("")
    return Parameter(name or kind, kinds[kind], direction or "in", length, row_length, bool(raw),
                     bool(kept))


def _row(text: str, family: str, kinds: dict[str, Kind]) -> Row:
    found = re.fullmatch(r"(\w+)\((.*)\)(.*)", " ".join(text.split()))
    if not found:
        raise TableError("a row is NAME(PARAMETER, ...) OPTION...")
    options = {}
    for word in found[3].split():
        option, _, value = word.partition("=")
        if option not in (SETTINGS if value else FLAGS):
            raise TableError(f"'{word}' is no option")
        options[option] = value
    if "tool" in options:
        options["c_only"] = ""
    parameters = tuple(_parameter(part.strip(), kinds) for part in found[2].split(",") if part)
    return Row(found[1], family, parameters, options)


def _rows(path: Path, kinds: dict[str, Kind]) -> Iterator[Row]:
    """A row goes on over the indented lines that follow it."""
    text = re.sub(r"#.*", "", path.read_text())
    for found in re.finditer(r"^\S.*(?:\n +\S.*)*", text, re.MULTILINE):
        try:
            yield _row(found[0], path.stem, kinds)
        except TableError as error:
            line = text.count("\n", 0, found.start()) + 1
            raise TableError(f"{path}:{line}: {error}") from None


def _shapes(row: Row) -> Iterator[Function]:
    yield Function(row.name, row, "blocking", row.parameters)
    # The other shapes give their status later, and go on using buffers and arrays until then.
    common = tuple(replace(p, kept=True) if p.kind.name == "buffer" or p.array else p
                   for p in row.parameters if p.kind.name != "status")
    info = (Parameter("info", KINDS["info"]),) if row.has("collective") else ()
    request = (Parameter("request", KINDS["request"], "out"),)
    for shape, extra in zip(SHAPES, (request, info + request, ())):
        if row.has(shape):
            yield Function(row.options[shape], row, shape, common + extra)


def _constants(path: Path) -> Iterator[Constant]:
    section = ""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        words = line.partition("#")[0].split()
        if line.startswith("["):
            section = line.strip("[]")
        elif len(words) - len(ABIS) in (2, 3):
            values = {abi: cell.rstrip("!") for abi, cell in zip(ABIS, words[2:]) if cell != "-"}
            yield Constant(words[0], words[1], section, values, *map(int, words[2 + len(ABIS):]))
        elif words:
            raise TableError(f"{path}:{number}: a row is a name, a type and a value for each ABI")


def read(spec: Path) -> Table:
    callbacks = [Function(row.name, row, "blocking", row.parameters)
                 for row in _rows(spec / "callbacks.txt", KINDS)]
    kinds = KINDS | {each.name: Kind(each.name, f"MPI_{each.name}*") for each in callbacks}
    functions = [function for path in sorted((spec / "functions").glob("*.txt"))
                 for row in _rows(path, kinds) for function in _shapes(row)]
    return Table(callbacks, functions, list(_constants(spec / "constants.txt")))
