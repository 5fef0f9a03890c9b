// Recurses 1,000 deep along changing paths for the given number of CPU seconds.
#include <stdlib.h>
#include <time.h>

enum { kDepth = 1000 };
static volatile unsigned long sink;
static void descend(int depth);

__attribute__((noinline)) static void left(int depth) { descend(depth - 1), ++sink; }
__attribute__((noinline)) static void right(int depth) { descend(depth - 1), --sink; }

__attribute__((always_inline)) static inline void descend(int depth) {
    if (depth == 0)
        for (int step = 0; step < 2000000; ++step) sink += step;
    else if (rand() % 50)
        left(depth);
    else
        right(depth);
}

int main(int argc, char** argv) {
    if (argc != 2) return 1;
    while (clock() < atof(argv[1]) * CLOCKS_PER_SEC) descend(kDepth);
    return 0;
}
