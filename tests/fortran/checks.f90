! What the Fortran tests share. It uses no MPI, so any interface can go with it.
module checks
  implicit none
contains
  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (holds) return
    print '(2a)', 'FAILED: ', what
    error stop 1
  end subroutine
end module
