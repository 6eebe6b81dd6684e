package main

/*
__attribute__((noinline)) void spin_in_c(void)
{
    for (long round = 0; round < 500000000; round++)
        __asm__ volatile("");
}
*/
import "C"

func callC() { C.spin_in_c() }
