"""What the profile is told of each call, as an observer. src/profile has the other side."""

from table import Function

HEADERS = ["profile/timed_call.hpp"]

# They take time, or start what does, although no report names them.
ALSO_TIMED = ("Test", "Testall", "Testany", "Testsome", "Request_get_status", "Start", "Startall",
              "Pready", "Pready_range", "Pready_list", "Parrived", "Win_sync")


def _is_timed(function: Function) -> bool:
    row = function.row
    communicates = row.shaped or row.has("site") or row.has("collective") or row.name in ALSO_TIMED
    return communicates and function.shape != "persistent"


def _needs(function: Function) -> str:
    """Whom a blocking collective cannot end without."""
    name = function.row.name
    if name == "Finalize":
        return "needs_all(MPI_COMM_WORLD)"
    if function.row.family != "collectives" or function.shape != "blocking":
        return ""
    if name.startswith(("Bcast", "Scatter")):
        return "needs_root(comm, root)"
    if name.startswith("Gather") or name == "Reduce":
        return "root_needs_all(comm, root)"
    return "needs_some(comm)" if name in ("Scan", "Exscan") else "needs_all(comm)"


def _data(function: Function) -> str:
    """The count and datatype of what this rank gives; empty if no one pair says."""
    names = {parameter.name for parameter in function.parameters if not parameter.array}
    if {"sendcount", "recvcount", "sendbuf"} <= names and function.row.has("collective"):
        # The other pair may mean nothing on this rank.
        own = ("recvbuf != MPI_IN_PLACE" if function.row.name == "Scatter"
               else "sendbuf == MPI_IN_PLACE")
        return f"{own} ? recvcount : sendcount, {own} ? recvtype : sendtype"
    for count, datatype in (("target_count", "target_datatype"), ("sendcount", "sendtype"),
                            ("count", "datatype"), ("recvcount", "recvtype"),
                            ("recvcount", "datatype")):
        if {count, datatype} <= names:
            return f"{count}, {datatype}"
    return "1, datatype" if "target_rank" in names else ""


def _traffic(function: Function) -> str:
    row, data = function.row, _data(function)
    names = [parameter.name for parameter in function.parameters]
    if row.name == "Alltoallv":
        return ("sendbuf == MPI_IN_PLACE ? timed.sent_to_each(comm, recvcounts, recvtype) "
                ": timed.sent_to_each(comm, sendcounts, sendtype)")
    if row.name == "Barrier":
        return "timed.moved(0, MPI_BYTE)"
    if row.name == "Start":
        return "timed.started(request, 1)"
    if row.name == "Startall":
        return "timed.started(array_of_requests, count)"
    if data and "dest" in names:
        return f"timed.sent(comm, dest, {data})"
    if data and "target_rank" in names:
        return f"timed.accessed(win, target_rank, {data})"
    return f"timed.moved({data})" if data and row.family != "point_to_point" else ""


def _vain_poll(function: Function) -> str:
    return {"Test": "if (!*flag) timed.tested_in_vain(request, 1)",
            "Request_get_status": "if (!*flag) timed.tested_in_vain(&request, 1)",
            "Testall": "if (!*flag) timed.tested_in_vain(array_of_requests, count)",
            "Testany": "if (!*flag) timed.tested_in_vain(array_of_requests, count)",
            "Testsome": "if (*outcount == 0) timed.tested_in_vain(array_of_requests, incount)",
            "Iprobe": "if (!*flag) timed.probed_in_vain(comm, source)",
            "Improbe": "if (!*flag) timed.probed_in_vain(comm, source)"}.get(function.name, "")


def before(function: Function) -> list[str]:
    if function.name == "Request_free":
        return ["if (profiling) timed_call::freeing(request);"]
    if not _is_timed(function):
        return []
    needs = _needs(function)
    return ["timed_call timed(scope);", *[f"if (timed) timed.{needs};"] * bool(needs)]


def after(function: Function) -> list[str]:
    sends = any(parameter.name == "dest" for parameter in function.parameters)
    if sends and (function.shape == "persistent" or function.name == "Psend_init"):
        count = "partitions * count" if function.name == "Psend_init" else "count"
        return ["if (profiling && code == MPI_SUCCESS) "
                f"timed_call::prepared_send(*request, comm, dest, {count}, datatype);"]
    told = _is_timed(function) and (_vain_poll(function) or _traffic(function))
    return [f"if (timed && code == MPI_SUCCESS) {{ {told}; }}"] if told else []
