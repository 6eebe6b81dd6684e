// Calls that the compiler inlines or devirtualises only if a profile says that they are hot. Each
// is on a line of its own, so that the compiler's report of it can be found.
package main

import "syscall"

type mixer interface{ mix(uint64) uint64 }

type byPointer struct{ key uint64 }
type byValue struct{ key, more uint64 }
type unused struct{}

func (m *byPointer) mix(x uint64) uint64 {
	for i := 0; i < 300; i++ {
		x = x*m.key + 1
	}
	return x
}

// An interface reaches it through a wrapper, into which it is too costly to be inlined.
func (m byValue) mix(x uint64) uint64 {
	for i := 0; i < 50; i++ {
		x = (x*m.key+1)*(x>>3+m.more)*(x>>5+3)*(x>>7+5)*(x>>9+7) + (x>>11+9)*(x>>13+11)
		x = (x*m.key+2)*(x>>4+m.more)*(x>>6+3)*(x>>8+5)*(x>>2+7) + (x>>12+9)*(x>>14+11)
	}
	return x
}

func (unused) mix(x uint64) uint64 { return x }

func costly(x uint64) uint64 {
	for i := 0; i < 50; i++ {
		x = (x*3+1)*(x>>3+1)*(x>>5+3)*(x>>7+5)*(x>>9+7) + (x>>11+9)*(x>>13+11)
		x = (x*5+2)*(x>>4+1)*(x>>6+3)*(x>>8+5)*(x>>2+7) + (x>>12+9)*(x>>14+11)
	}
	return x
}

func nested(x uint64) uint64 {
	for i := 0; i < 50; i++ {
		x = (x*7+1)*(x>>3+1)*(x>>5+3)*(x>>7+5)*(x>>9+7) + (x>>11+9)*(x>>13+11)
		x = (x*9+2)*(x>>4+1)*(x>>6+3)*(x>>8+5)*(x>>2+7) + (x>>12+9)*(x>>14+11)
	}
	return x
}

func generic[T uint32 | uint64](x T) T {
	for i := 0; i < 50; i++ {
		x = (x*3+1)*(x>>3+1)*(x>>5+3)*(x>>7+5)*(x>>9+7) + (x>>11+9)*(x>>13+11)
		x = (x*5+2)*(x>>4+1)*(x>>6+3)*(x>>8+5)*(x>>2+7) + (x>>12+9)*(x>>14+11)
	}
	return x
}

// Always inlined, so the call in it counts from its own first line.
func thin(x uint64) uint64 {
	x++
	return nested(x) // hot: from an inlined function
}

//go:noinline
func round(x uint64, first, second mixer) uint64 {
	if x == 42 {
		x = costly(x) // cold
	}
	x = costly(x) // hot: plain
	x = thin(x)
	x = generic(x)    // hot: generic
	x = first.mix(x)  // hot: pointer method
	x = second.mix(x) // hot: value method
	return x | 1
}

var mixers = []mixer{&byPointer{3}, byValue{5, 7}, unused{}}
var finish = func() {}

func main() {
	var usage syscall.Rusage
	for x := uint64(1); usage.Utime.Sec < 1; syscall.Getrusage(syscall.RUSAGE_SELF, &usage) {
		for i := 0; i < 10000; i++ {
			x = round(x, mixers[0], mixers[1])
		}
	}
	finish()
}
