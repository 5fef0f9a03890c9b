package main

func mix(sum, i int) int { return sum*31 + i }

func step(sum, i int) int { return mix(sum, i) ^ i }

//go:noinline
func churn(n int) int {
	sum := 0
	for i := 0; i < n; i++ {
		sum = step(sum, i)
	}
	return sum
}

//go:noinline
func work() int { return churn(1000000) + 1 }

//go:noinline
func plantedCaller() int {
	total := 0
	for round := 0; round < 200; round++ {
		total += work()
	}
	return total
}

func main() { println(plantedCaller()) }
