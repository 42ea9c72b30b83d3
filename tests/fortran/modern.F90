! mpi_f08; -DOLDER_MPI leaves out what Debian's libraries lack. The strided sections need MPI_SUBARRAYS_SUPPORTED.
module modern_cases
  use, intrinsic :: iso_c_binding
  use checks
  use mpi_f08
  implicit none
  integer :: rank, ranks, left, right
contains
  subroutine add_twice(in, inout, n, datatype)
    type(c_ptr), value :: in, inout
    integer :: n
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    call check(datatype == MPI_INTEGER, 'the datatype of a reduction')
    call c_f_pointer(in, a, [n])
    call c_f_pointer(inout, b, [n])
    b = b + 2 * a
  end subroutine

  logical function is_comm(anything)
    class(*), intent(in) :: anything
    is_comm = storage_size(anything) == 32
  end function

  subroutine basics()
    type(MPI_Status) :: status
    type(MPI_Request) :: requests(2)
    type(MPI_Op) :: op
    type(MPI_Comm) :: copy
    type(c_ptr) :: detached
    integer, target, asynchronous :: pool(100), got
    integer :: total(2), n, key, e
    integer(MPI_ADDRESS_KIND) :: value
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=5) :: word
    logical :: found
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, right, 7, got, 1, MPI_INTEGER, left, 7, &
                      MPI_COMM_WORLD, status, e)
    call MPI_Get_count(status, MPI_INTEGER, n)
    call check(e == MPI_SUCCESS .and. status%MPI_SOURCE == left .and. n == 1, 'a status')

    call MPI_Irecv(got, 1, MPI_INTEGER, right, 8, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(rank, 1, MPI_INTEGER, left, 8, MPI_COMM_WORLD, requests(2))
    call check(requests(1) /= MPI_REQUEST_NULL, 'handles that differ')
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check(got == right .and. requests(1) == MPI_REQUEST_NULL, 'handles that are equal')

    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 2, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
    call check(all(total == ranks), 'MPI_IN_PLACE')
    call MPI_Op_create(add_twice, .false., op)
    call MPI_Reduce_local([10, 20], total, 2, MPI_INTEGER, op)
    call check(all(total == [20, 40] + ranks), 'a reduction in Fortran')

    word = merge('hello', '     ', rank == 0)
    call MPI_Bcast(word, 5, MPI_CHARACTER, 0, MPI_COMM_WORLD)
    call MPI_Type_get_name(MPI_REAL, name, n)
    call check(word == 'hello' .and. name == 'MPI_REAL', 'strings')

    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_8**40)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    call MPI_Comm_get_attr(copy, key, value, found)
    call check(found .and. value == 2_8**40, 'a predefined callback')
    call check(is_comm(copy), 'a handle as CLASS(*)')

    call MPI_Buffer_attach(pool, 400)
    call MPI_Buffer_detach(detached, n)
    call check(c_associated(detached, c_loc(pool)), 'the address of a detached buffer')
    call MPI_Sizeof(total, n)
    call check(n == 4, 'MPI_Sizeof')
  end subroutine

  ! Every count, so that each ends at another place of the section.
  subroutine sections_in_messages()
    integer, asynchronous :: from(4, 5, 3), to(60)
    integer :: wanted(18), i, n
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    type(MPI_Datatype) :: triple
    from = reshape([(i, i = 1, 60)], shape(from))
    wanted = reshape(from(2:3, 5:1:-2, :), [18])
    do i = 0, 18
      to = 0
      call MPI_Irecv(to(1:54:3), 18, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(from(2:3, 5:1:-2, :), i, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call MPI_Get_count(statuses(1), MPI_INTEGER, n)
      call check(n == i .and. all(to(1:3 * i:3) == wanted(:i)), 'a strided message')
      call check(count(to /= 0) == i, 'the gaps of a section')
    end do
    to = 0
    call MPI_Sendrecv(from(1, :, 1), 5, MPI_INTEGER, right, 0, to(::2), 5, MPI_INTEGER, left, 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call check(all(to(1:9:2) == from(1, :, 1)) .and. count(to /= 0) == 5, 'a blocking call')

    to = 0
    call MPI_Type_contiguous(3, MPI_INTEGER, triple)
    call MPI_Type_commit(triple)
    call MPI_Irecv(to(::2), 2, triple, left, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Send(wanted, 6, MPI_INTEGER, right, 0, MPI_COMM_WORLD)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call check(all(to(1:11:2) == wanted(:6)) .and. count(to /= 0) == 6, 'a datatype across gaps')
  end subroutine

  ! The peers' modules leave these to the compiler, which passes a copy.
  subroutine sections_of_components()
    type particle
      integer :: id
      real(8) :: x
    end type
    type(particle), asynchronous, target :: cloud(2, 3)
    character(len=3), asynchronous :: words(2)
    real(8), pointer, asynchronous :: places(:)
    type(MPI_Request) :: requests(3)
    cloud = particle(7, 0)
    words = '...'
    places => cloud(2, 3:1:-1)%x
    call MPI_Irecv(cloud(1:1, :)%x, 3, MPI_REAL8, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Irecv(places, 3, MPI_REAL8, 0, 0, MPI_COMM_SELF, requests(2))
    call MPI_Irecv(words, 4, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, requests(3))
    call MPI_Send([1d0, 3d0, 5d0], 3, MPI_REAL8, 0, 0, MPI_COMM_SELF)
    call MPI_Send([6d0, 4d0, 2d0], 3, MPI_REAL8, 0, 0, MPI_COMM_SELF)
    call MPI_Send('text', 4, MPI_CHARACTER, 0, 0, MPI_COMM_SELF)
    call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE)
    call check(all(nint(reshape(cloud%x, [6])) == [1, 2, 3, 4, 5, 6]), 'a section of components')
    call check(all(cloud%id == 7) .and. all(words == ['tex', 't..']), 'what lies beside it')
  end subroutine

  subroutine sections_in_collectives()
    integer, asynchronous :: mine(6), sums(6), each(2, ranks), ones(1) = 1, places(2) = [0, 1]
    type(MPI_Request) :: request, halves(2)
    integer :: i
#ifndef OLDER_MPI
    sums = 0
    mine = [1, 2, 3, 4, 5, 6]
    do i = 1, 2
      call MPI_Iallgatherv(mine(i), 1, MPI_INTEGER, sums(::2), ones, places(i:i), MPI_INTEGER, &
                           MPI_COMM_SELF, halves(i))
    end do
    call MPI_Waitall(2, halves, MPI_STATUSES_IGNORE)
    call check(all(sums == [1, 0, 2, 0, 0, 0]), 'two calls that fill one section')

    each = -1
    call MPI_Iallgather(rank, 1, MPI_INTEGER, each(2, :), 1, MPI_INTEGER, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(each(2, :) == [(i, i = 0, ranks - 1)]) .and. all(each(1, :) == -1), 'blocks')

    sums = 0
    call MPI_Allreduce_init(mine(::2), sums(2::2), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                            MPI_INFO_NULL, request)
    do i = 1, 2
      mine = i * [1, 2, 3, 4, 5, 6]
      call MPI_Start(request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      call check(all(sums == i * ranks * [0, 1, 0, 3, 0, 5]), 'each start reads the section')
    end do
    call MPI_Request_free(request)
#endif
  end subroutine

  subroutine sections_in_windows()
    integer, asynchronous :: exposed(3), got(6)
    type(MPI_Win) :: window
    type(MPI_Request) :: request
    integer :: e
    exposed = rank + [1, 2, 3]
    got = 0
    call MPI_Win_create(exposed, 12_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window)
    call MPI_Win_fence(0, window)
    call MPI_Get(got(::2), 3, MPI_INTEGER, left, 0_8, 3, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    call check(all(got(::2) == left + [1, 2, 3]) .and. all(got(2::2) == 0), 'a strided get')
    call MPI_Win_free(window)

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Win_create(got(::2), 12_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
    call check(e == MPI_ERR_BUFFER, 'a window cannot have gaps')
    call MPI_Irecv(got(::2), 4, MPI_INTEGER, left, 0, MPI_COMM_WORLD, request, e)
    call check(e == MPI_ERR_COUNT, 'a count beyond the section')
    call MPI_Bcast(got(::2), 4, MPI_INTEGER, 0, MPI_COMM_WORLD, e)
    call check(e == MPI_ERR_COUNT, 'a count beyond the copy of a section')
  end subroutine
end module

program modern
  use modern_cases
  implicit none
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  call basics()
  if (MPI_SUBARRAYS_SUPPORTED) then
    call sections_in_messages()
#ifndef OLDER_MPI
    call sections_of_components()
#endif
    call sections_in_collectives()
    call sections_in_windows()
  end if
  call MPI_Finalize()
  print '(a)', 'passed'
end program
