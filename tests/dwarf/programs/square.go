package main

func square(value int) int { return value * value }

func main() {
	total := 0
	for value := 0; value < 1000; value++ {
		total += square(value)
	}
	println(total)
}
