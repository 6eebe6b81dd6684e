! Intrinsics from gfortran's run-time library.
program matrices
  real(8) :: a(200, 200), b(200, 200)
  do turn = 1, 200
    call random_number(a)
    b = matmul(a, exp(transpose(a)))
  end do
  print *, sum(b)
end program
