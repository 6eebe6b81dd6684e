// gophers_clock SECONDS: reads the clock on the thread's stack, as Go's scheduler and collector do.
package main

import (
	"os"
	"strconv"
	"time"
	_ "unsafe"
)

//go:linkname systemstack runtime.systemstack
func systemstack(work func())

func readClock() {
	for start := time.Now(); time.Since(start) < time.Millisecond; time.Now() {
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		systemstack(readClock)
	}
}
