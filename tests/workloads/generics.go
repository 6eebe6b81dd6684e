// Has generic code of each kind, and calls that are inlined into each other. It is read, not run.
package main

type Order struct {
	Id    int `note:"a]@b"`
	Lines [2][]string
}

type Queue[T any] struct{ items []T }

//go:noinline
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

func Last[T any](items []T) T { return items[len(items)-1] }

//go:noinline
func Find[T any](items []T) func() T {
	return func() T { return Last(items) }
}

var seen int

func inner(n int) { seen = seen*31 + n }

func outer(n int) { inner(n / 3) }

func main() {
	var queue Queue[Order]
	queue.Push(Order{Id: seen})
	outer(Find(queue.items)().Id)
}
