"""The kinds of parameter that the table of functions may name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    name: str
    # The C type of one value, and what it becomes in a _c form if it widens there.
    c: str
    wide: str = ""
    # C passes it the same way in both directions, as a pointer that the body must check.
    by_address: bool = False
    # Of a handle: its null value, and how an entry point finds the object behind it.
    null: str = ""
    lookup: str = ""
    header: str = ""
    # Of a handle whose object has an error handler.
    scope: str = ""


def _handle(name: str, c: str, lookup: str = "", header: str = "", scope: str = "") -> Kind:
    return Kind(name, c, null=f"MPI_{name.upper()}_NULL", lookup=lookup, header=header, scope=scope)


KINDS = {kind.name: kind for kind in [
    _handle("comm", "MPI_Comm", "comm_of", "core/comm.hpp", "on_comm"),
    _handle("datatype", "MPI_Datatype", "type_of", "data/datatype.hpp"),
    _handle("errhandler", "MPI_Errhandler"),
    _handle("file", "MPI_File", "file_of", "files/file.hpp", "on_file"),
    _handle("group", "MPI_Group", "group_of", "core/comm.hpp"),
    _handle("info", "MPI_Info"),
    _handle("message", "MPI_Message"),
    _handle("op", "MPI_Op", "op_of", "data/op.hpp"),
    _handle("request", "MPI_Request"),
    _handle("session", "MPI_Session", "session_of", "core/comm.hpp", "on_session"),
    _handle("win", "MPI_Win", "window_of", "windows/window.hpp", "on_win"),

    Kind("int", "int"),
    Kind("rank", "int"),
    Kind("tag", "int"),
    Kind("keyval", "int"),
    Kind("logical", "int"),
    Kind("index", "int"),  # Fortran counts it from 1.
    Kind("weight", "int"),  # An array of them may be MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY.
    Kind("errcode", "int"),  # An array of them may be MPI_ERRCODES_IGNORE.
    Kind("fint", "MPI_Fint"),
    Kind("aint", "MPI_Aint"),
    Kind("offset", "MPI_Offset"),
    Kind("large", "MPI_Count"),
    Kind("double", "double"),
    Kind("count", "int", wide="MPI_Count"),
    Kind("displacement", "int", wide="MPI_Aint"),
    Kind("extent", "MPI_Aint", wide="MPI_Count"),

    Kind("buffer", "void", by_address=True),  # May be MPI_BOTTOM or MPI_IN_PLACE.
    Kind("string", "char", by_address=True),
    Kind("status", "MPI_Status", by_address=True),
    Kind("f08_status", "MPI_F08_status", by_address=True),
    # As results, these five are pointers to pointers that C declares as void*.
    Kind("address", "void*"),
    Kind("attribute", "void*"),
    Kind("state", "void*"),
    Kind("attribute32", "void*"),  # In Fortran a default INTEGER, as MPI 1 had it.
    Kind("state32", "void*"),
    Kind("argv", "char**"),  # Ends at a null pointer, or is MPI_ARGV_NULL.
    Kind("text", "char*"),  # One of an array of strings.

    Kind("t_enum", "MPI_T_enum"),
    Kind("cvar", "MPI_T_cvar_handle"),
    Kind("pvar", "MPI_T_pvar_handle"),
    Kind("pvar_session", "MPI_T_pvar_session"),
    Kind("event_registration", "MPI_T_event_registration"),
    Kind("event_instance", "MPI_T_event_instance"),
    Kind("cb_safety", "MPI_T_cb_safety"),
    Kind("source_order", "MPI_T_source_order"),
]}
