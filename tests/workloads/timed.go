// Makes calls of known lengths, during which goroutines grow their stacks and change threads. It
// prints "INSIDE OUTSIDE" for each call of `known`, and how many of them moved to standard error.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

var movedStacks, movedThreads atomic.Int64

//go:noinline
func grow(depth int) byte {
	var frame [512]byte
	frame[depth%512] = byte(depth)
	if depth > 0 {
		frame[0] = grow(depth - 1)
	}
	return frame[depth%512]
}

func tiny(length time.Duration) time.Duration { return length / 7 * 7 }

//go:noinline
func known(length time.Duration) time.Duration {
	began := time.Now()
	var frame [3000]byte
	place, thread := uintptr(unsafe.Pointer(&frame)), syscall.Gettid()
	frame[length%3000] = grow(100)
	time.Sleep(tiny(length))
	if place != uintptr(unsafe.Pointer(&frame)) {
		movedStacks.Add(1)
	}
	if thread != syscall.Gettid() {
		movedThreads.Add(1)
	}
	return time.Since(began)
}

type Ledger struct{}

//go:noinline
func (*Ledger) panics(leaves bool) {
	if leaves {
		panic("out")
	}
}

//go:noinline
func recovers(leaves bool) {
	defer func() { _ = recover() }()
	new(Ledger).panics(leaves)
}

//go:noinline
func serve(number int) {
	length := 2 * time.Millisecond
	if number%5 == 0 {
		length = 10 * time.Millisecond
	}
	began := time.Now()
	inside := known(length)
	fmt.Println(int64(inside), int64(time.Since(began)))
	recovers(number%2 == 0)
}

func main() {
	runtime.GOMAXPROCS(4)
	for round := 0; round < 50; round++ {
		var group sync.WaitGroup
		for i := 0; i < 10; i++ {
			group.Add(1)
			go func(number int) { serve(number); group.Done() }(i)
		}
		runtime.GC()
		group.Wait()
	}
	fmt.Fprintln(os.Stderr, "moved", movedStacks.Load(), movedThreads.Load())
}
