"""Writes the manual's list of functions."""

from itertools import groupby

from table import ABIS, Function, Table


def _names(functions: list[Function]) -> str:
    return ", ".join(f"`{name}`" for function in functions for name, _ in function.c_names())


def function_list(table: Table) -> str:
    lines = ["# MPI functions", "",
             "Each also has a name that begins with `P`, for profilers. The functions of one row "
             "share a meaning."]
    for family, functions in groupby(table.functions, lambda function: function.row.family):
        lines += ["", f"## {family.replace('_', ' ').capitalize()}", "",
                  "| Functions | ABIs |", "|---|---|"]
        for row, shapes in groupby(functions, lambda function: function.row):
            abis = "all" if len(row.abis) == len(ABIS) else ", ".join(row.abis)
            lines.append(f"| {_names(list(shapes))} | {abis} |")
    return "\n".join(lines + [""])
