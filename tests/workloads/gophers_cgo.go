// gophers_cgo SECONDS: Go calls C, which spins and calls back into Go, which spins. It does so on
// the first thread and on another, whose stack begins with other words.
package main

/*
void goSpin(void);

__attribute__((noinline)) static void c_spin(void)
{
    // C is free to use the register in which Go keeps its goroutine.
    for (int i = 0; i < 300000; i++)
#ifdef __x86_64__
        __asm__ volatile("xor %%r14d, %%r14d" ::: "r14");
#else
        __asm__ volatile("mov x28, #0" ::: "x28");
#endif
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
	"runtime"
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

//go:noinline
func keepCalling(seconds float64) {
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		callC()
	}
}

func init() {
	runtime.LockOSThread()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	go keepCalling(seconds)
	keepCalling(seconds)
}
