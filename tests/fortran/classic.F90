! mpif.h, or with -DMODULE the mpi module. -DOLDER_MPI leaves out what Debian's libraries lack.
#ifdef MODULE
#define USE_MPI use mpi
#define INCLUDE_MPI
#else
#define USE_MPI
#define INCLUDE_MPI include 'mpif.h'
#endif

module classic_cases
  use checks
  USE_MPI
  implicit none
  INCLUDE_MPI
  integer :: rank, ranks, left, right, e
  integer :: seen_comm, seen_code, deleted = 0
contains
  subroutine messages()
    ! The second is misaligned for a C status that holds a size_t.
    integer :: room(2 * MPI_STATUS_SIZE + 1), statuses(MPI_STATUS_SIZE, 2), requests(2)
    integer :: got, n, which, indices(2), at, message
    integer, external :: tag_in_c, is_status_ignore
    logical :: flag
    do at = 1, 2
      call MPI_Sendrecv(rank, 1, MPI_INTEGER, right, 7, got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 7, &
                        MPI_COMM_WORLD, room(at:), e)
      call MPI_Get_count(room(at:), MPI_INTEGER, n, e)
      call check(got == left .and. n == 1 .and. room(at - 1 + MPI_SOURCE) == left, 'a status')
      call check(tag_in_c(room(at:)) == 7, 'a status in C')
    end do

    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(got, 1, MPI_INTEGER, left, 8, MPI_COMM_WORLD, requests(2), e)
    call MPI_Send(rank, 1, MPI_INTEGER, right, 8, MPI_COMM_WORLD, e)
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, e)
    call check(which == 2 .and. all(requests == MPI_REQUEST_NULL), 'Waitany counts from 1')
    call MPI_Testany(2, requests, which, flag, MPI_STATUS_IGNORE, e)
    call check(flag .and. which == MPI_UNDEFINED, 'MPI_UNDEFINED is not shifted')

    call MPI_Irecv(got, 1, MPI_INTEGER, left, 9, MPI_COMM_WORLD, requests(2), e)
    call MPI_Send(rank, 1, MPI_INTEGER, right, 9, MPI_COMM_WORLD, e)
    call MPI_Waitsome(2, requests, n, indices, statuses, e)
    call check(n == 1 .and. indices(1) == 2 .and. statuses(MPI_TAG, 1) == 9, 'Waitsome')

    call MPI_Isend(rank, 1, MPI_INTEGER, right, 10, MPI_COMM_WORLD, requests(1), e)
    call MPI_Mprobe(left, 10, MPI_COMM_WORLD, message, MPI_STATUS_IGNORE, e)
    call MPI_Imrecv(got, 1, MPI_INTEGER, message, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call check(message == MPI_MESSAGE_NULL .and. got == left, 'a matched receive')
    call check(all(MPI_STATUS_IGNORE == 0) .and. all(MPI_STATUSES_IGNORE == 0), 'ignored statuses')
    call check(is_status_ignore(MPI_STATUS_IGNORE) /= 0, 'MPI_F_STATUS_IGNORE')
  end subroutine

  subroutine sentinels_and_arrays()
    integer, volatile :: value
    integer :: placed, request, i, graph, in, out
    integer :: mine(ranks), theirs(ranks), ones(ranks), offsets(ranks), types(ranks)
    integer(MPI_ADDRESS_KIND) :: address(1)
    logical :: weighted
    value = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, e)
    call check(value == ranks, 'MPI_IN_PLACE')

    value = rank + 40
    call MPI_Get_address(value, address(1), e)
    call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], placed, e)
    call MPI_Type_commit(placed, e)
    call MPI_Bcast(MPI_BOTTOM, 1, placed, 0, MPI_COMM_WORLD, e)
    call MPI_Type_free(placed, e)
    call check(value == 40 .and. placed == MPI_DATATYPE_NULL, 'MPI_BOTTOM')
#ifndef OLDER_MPI
    call check(MPI_Aint_diff(MPI_Aint_add(address(1), 8_8), address(1)) == 8, 'address arithmetic')
#endif

    mine = rank
    ones = 1
    offsets = [(4 * i, i = 0, ranks - 1)]
    types = MPI_INTEGER
    call MPI_Ialltoallw(mine, ones, offsets, types, theirs, ones, offsets, types, MPI_COMM_WORLD, &
                        request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call check(all(theirs == offsets / 4), 'an array of datatypes')

    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [left], MPI_UNWEIGHTED, 1, [right], &
                                        MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, in, out, weighted, e)
    call check(in == 1 .and. .not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Neighbor_alltoallw(mine, ones, [0_8], types, theirs, ones, [0_8], types, graph, e)
    call check(theirs(1) == left, 'datatypes of neighbours')
    call MPI_Comm_free(graph, e)
  end subroutine

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=12) :: value
    integer :: info, n, file
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_WORLD, ' all  ', e)
    name = repeat('x', len(name))
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, n, e)
    call check(name == ' all' .and. n == 4, 'a name')

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  colour ', ' dark red  ', e)
    call MPI_Info_get(info, 'colour', len(value), value, found, e)
    call check(found .and. value == 'dark red', 'an info value')
    call MPI_Info_get(info, 'shape', len(value), value, found, e)
    call check(.not. found .and. value == 'dark red', 'a missing info value')
#ifndef OLDER_MPI
    n = 4
    call MPI_Info_get_string(info, 'colour', n, value, found, e)
    call check(value == 'dark' .and. n == 8, 'a length without a terminator')
#endif
    call MPI_Info_free(info, e)

    call MPI_File_open(MPI_COMM_WORLD, 'scratch.dat   ', &
                       MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, info, file, e)
    inquire (file='scratch.dat', exist=found)
    call check(e == MPI_SUCCESS .and. found, 'a file name')
    call MPI_Barrier(MPI_COMM_WORLD, e)
    call MPI_File_close(file, e)
    call check(file == MPI_FILE_NULL, 'a closed file')
  end subroutine

  subroutine add_twice(in, inout, n, datatype)
    integer :: n, datatype, in(n), inout(n)
    call check(datatype == MPI_INTEGER, 'the datatype of a reduction')
    inout = inout + 2 * in
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code
    seen_comm = comm
    seen_code = code
  end subroutine

  subroutine query(extra, status, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: status(MPI_STATUS_SIZE), ierror
    call MPI_Status_set_elements(status, MPI_INTEGER, int(extra), ierror)
    call MPI_Status_set_cancelled(status, .false., ierror)
  end subroutine

  subroutine release(extra, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: ierror
    extra = 0
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: extra
    logical :: complete
    integer :: ierror
    ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, complete .and. extra > 0)
  end subroutine

  subroutine callbacks()
    integer :: op, total(2), handler, class, request, status(MPI_STATUS_SIZE), n
    integer(MPI_ADDRESS_KIND), volatile :: extra
    call MPI_Op_create(add_twice, .false., op, e)
    total = [1, 2]
    call MPI_Reduce_local([10, 20], total, 2, MPI_INTEGER, op, e)
    call check(all(total == [21, 42]), 'a reduction in Fortran')
    call MPI_Op_free(op, e)

    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler, e)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, MPI_COMM_WORLD, n)
    call MPI_Error_class(n, class, e)
    call check(class == MPI_ERR_RANK .and. seen_code == n, 'the code of an error')
    call check(seen_comm == MPI_COMM_WORLD, 'the communicator of an error')
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL, e)
    call MPI_Errhandler_free(handler, e)

    extra = 5
    call MPI_Grequest_start(query, release, cancel, extra, request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Cancel(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n, e)
    call check(n == 5 .and. extra == 0, 'a generalised request')
  end subroutine

  subroutine copy_plus_extra(comm, key, extra, value, copy, flag, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: extra, value, copy
    logical :: flag
    copy = value + extra
    flag = comm == MPI_COMM_WORLD .and. key /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, key, value, extra, ierror)
    integer :: comm, key, ierror
    integer(MPI_ADDRESS_KIND) :: extra, value
    if (comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID .and. extra == 3 .and. value > 0) &
      deleted = deleted + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine attributes()
    integer(MPI_ADDRESS_KIND), parameter :: big = 2_8**40
    integer(MPI_ADDRESS_KIND), external :: attribute_in_c
    integer(MPI_ADDRESS_KIND) :: value, base
    integer :: key, old_key, copy, small, window, exposed(4)
    logical :: found
    call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, e)
    call check(found .and. value >= 32767 .and. value <= huge(0), 'MPI_TAG_UB')

    call MPI_Comm_create_keyval(copy_plus_extra, count_deletion, key, 3_8, e)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, old_key, 0, e)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, big, e)
    call MPI_Attr_put(MPI_COMM_WORLD, old_key, -5, e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Attr_delete(MPI_COMM_WORLD, old_key, e)
    call check(attribute_in_c(copy, key) == big + 3, 'C reads a pointer to the integer')
    call MPI_Attr_get(copy, old_key, small, found, e)
    call MPI_Comm_get_attr(copy, old_key, value, found, e)
    call check(small == -5 .and. value == -5, 'an attribute of MPI 1')
    call set_attribute_in_c(copy, key, big + 9)
    call MPI_Comm_get_attr(copy, key, value, found, e)
    call check(value == big + 9, 'Fortran reads the address')
    call MPI_Comm_free(copy, e)
    call check(deleted == 2, 'the delete callback')

    call MPI_Win_create(exposed, 16_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
    call MPI_Get_address(exposed, base, e)
    call MPI_Win_get_attr(window, MPI_WIN_BASE, value, found, e)
    call check(found .and. value == base, 'MPI_WIN_BASE')
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, value, found, e)
    call check(value == 16, 'MPI_WIN_SIZE')
    call MPI_Win_free(window, e)
  end subroutine

  subroutine oddities()
    use, intrinsic :: iso_c_binding
    integer :: pool(100), n, struct, extent
    logical, external :: handles_agree
    type(c_ptr) :: memory
    integer, pointer :: numbers(:)
    call check(handles_agree(MPI_COMM_WORLD, MPI_COMM_NULL, MPI_DOUBLE_PRECISION, MPI_MAXLOC, &
                             MPI_ERRORS_RETURN, MPI_REQUEST_NULL), 'handles in C')
    call MPI_Buffer_attach(pool, 400, e)
    pool(1:2) = 77
    call MPI_Buffer_detach(pool, n, e)
    call check(n == 400 .and. all(pool(1:2) == 77), 'no address is stored in a detached buffer')

    call MPI_Type_struct(2, [1, 1], [0, 12], [MPI_INTEGER, MPI_REAL], struct, e)
    call MPI_Type_extent(struct, extent, e)
    call check(extent == 16, 'default integers for the addresses of MPI 1')

    call MPI_Alloc_mem(40_8, MPI_INFO_NULL, memory, e)
    call c_f_pointer(memory, numbers, [10])
    numbers = 1
    call MPI_Free_mem(numbers, e)
#ifdef MODULE
    call MPI_Sizeof(1d0, n, e)
    call check(n == 8, 'MPI_Sizeof')
#endif
  end subroutine
end module

program classic
  use classic_cases
  implicit none
  double precision :: start
  call MPI_Init(e)
  start = MPI_Wtime()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call PMPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call messages()
  call sentinels_and_arrays()
  call strings()
  call callbacks()
  call attributes()
  call oddities()
  call check(MPI_Wtime() > start, 'MPI_Wtime')
  call MPI_Finalize(e)
  print '(a)', 'passed'
end program
