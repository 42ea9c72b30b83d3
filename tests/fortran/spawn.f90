! Arrays of strings, an array as long as the remote group, and a session's strings.
program spawn
  use checks
  use mpi_f08
  implicit none
  type(MPI_Comm) :: parent
  call MPI_Init()
  call MPI_Comm_get_parent(parent)
  if (parent == MPI_COMM_NULL) then
    call be_parent()
    call list_process_sets()
  else
    call be_child()
  end if
  call MPI_Finalize()
  print '(a)', 'passed'
contains
  subroutine be_parent()
    character(len=12) :: arguments(2, 3)
    type(MPI_Comm) :: children
    type(MPI_Datatype) :: types(2)
    integer :: codes(2), got(2)
    arguments(1, :) = [character(len=12) :: ' two words', 'x', ' ']
    arguments(2, :) = [character(len=12) :: 'one', ' ', 'too late']
    call MPI_Comm_spawn_multiple(2, ['./program ', ' ./program'], arguments, [1, 1], &
                                 [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, codes)
    types = MPI_INTEGER
    call MPI_Alltoallw(codes, [0, 0], [0, 0], types, got, [1, 1], [0, 4], types, children)
    call check(all(codes == MPI_SUCCESS) .and. all(got == [209, 103]), 'several programs')
    call MPI_Comm_disconnect(children)

    call MPI_Comm_spawn('./program', MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, &
                        MPI_ERRCODES_IGNORE)
    call MPI_Alltoallw(codes, [0], [0], types, got, [1], [0], types, children)
    call check(got(1) == 0, 'MPI_ARGV_NULL')
    call MPI_Comm_disconnect(children)
  end subroutine

  ! Tells the parent how many arguments it has, and how long the first is.
  subroutine be_child()
    integer :: length, nothing
    call get_command_argument(1, length=length)
    call MPI_Alltoallw(100 * command_argument_count() + length, [1], [0], [MPI_INTEGER], &
                       nothing, [0], [0], [MPI_INTEGER], parent)
    call MPI_Comm_disconnect(parent)
  end subroutine

  subroutine list_process_sets()
    type(MPI_Session) :: session
    character(len=MPI_MAX_PSET_NAME_LEN) :: name
    integer :: length
    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session)
    length = len(name)
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, name)
    call check(name(:6) == 'mpi://' .and. length == len_trim(name), 'the name of a process set')
    call MPI_Session_finalize(session)
  end subroutine
end program
