"""Writes the detour that an entry point takes while the checker or the profile is on."""

from typing import Protocol

import checks
import profiling
from entries import arguments_of, definition, is_observed, signature, source_file
from table import Function


class Observer(Protocol):
    """A module that adds statements around calls. They see the arguments unchecked, under the
    row's names, with `call` and `scope`; and afterwards `code`. They must not throw."""

    HEADERS: list[str]

    def before(self, function: Function) -> list[str]: ...

    def after(self, function: Function) -> list[str]: ...


# The last is nearest to the call.
OBSERVERS: list[Observer] = [checks, profiling]


def _detour(function: Function) -> str:
    return definition(signature(function, function.name), [
        "const observed_call scope(call, from);",
        *(line for observer in OBSERVERS for line in observer.before(function)),
        f"const int code = entry::{function.name}({arguments_of(function, 'nullptr')});",
        *(line for observer in reversed(OBSERVERS) for line in observer.after(function)),
        "return code;"])


def source(functions: list[Function]) -> str:
    headers = {header for observer in OBSERVERS for header in observer.HEADERS}
    return source_file(headers | {"core/observed.hpp", "entries.hpp"}, "onward::mpi::observed",
                       [_detour(function) for function in functions if is_observed(function)])
