// Spins in a method with an inlined callee, then in C if it was built with with_c.go.
package main

type shelf struct{ sum uint64 }

func mix(sum, item uint64) uint64 { return (sum*31 ^ item) % 1000003 }

//go:noinline
func (s *shelf) count(rounds uint64) {
	for item := uint64(0); item < rounds; item++ {
		s.sum = mix(s.sum, item)
	}
}

func main() {
	new(shelf).count(60_000_000)
	callC()
}
