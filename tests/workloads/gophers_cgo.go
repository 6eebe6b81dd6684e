// gophers_cgo SECONDS: Go calls C, which spins and calls back into Go, which spins.
package main

/*
void goSpin(void);

__attribute__((noinline)) static void c_spin(void)
{
    for (int i = 0; i < 300000; i++)
        __asm__ volatile("");
}

__attribute__((noinline)) static void c_work(void)
{
    c_spin();
    goSpin();
    __asm__ volatile("");
}
*/
import "C"

import (
	"os"
	"strconv"
	"time"
)

var sink int

//export goSpin
func goSpin() {
	for i := 0; i < 100000; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func callC() {
	C.c_work()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		callC()
	}
}
