// Built with pgo.go, it has Go's own profiler write to standard output.
package main

import (
	"os"
	"runtime/pprof"
)

func init() {
	pprof.StartCPUProfile(os.Stdout)
	finish = pprof.StopCPUProfile
}
