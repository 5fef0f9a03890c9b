// Runs the work of every unit of the large library in turn, for the given number of CPU seconds.
#include <stdlib.h>
#include <time.h>

static long (*works[4096])(void);
static size_t work_count;

void register_work(long (*work)(void)) { works[work_count++] = work; }

int main(int argc, char** argv) {
    if (argc != 2 || !work_count) return 1;
    for (size_t turn = 0; clock() < atof(argv[1]) * CLOCKS_PER_SEC; ++turn) works[turn % work_count]();
    return 0;
}
