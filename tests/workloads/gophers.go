// gophers SECONDS: spins, allocates, reads the clock, grows stacks and switches goroutines.
package main

import (
	"os"
	"strconv"
	"time"
)

var sink [][]byte

func inlined(n int) int {
	for i := 0; i < 100000; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func spin(n int) int {
	return inlined(n)
}

//go:noinline
func allocate() {
	sink = nil
	for i := 0; i < 200; i++ {
		sink = append(sink, make([]byte, 2000))
	}
}

//go:noinline
func readClock() {
	for start := time.Now(); time.Since(start) < 100*time.Microsecond; {
	}
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + 1
}

//go:noinline
func converse() {
	numbers := make(chan int)
	go func() {
		for i := recurse(200); i > 0; i-- {
			numbers <- i
		}
		close(numbers)
	}()
	for range numbers {
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		spin(1)
		allocate()
		readClock()
		converse()
	}
}
