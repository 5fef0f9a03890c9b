// Fixed work in ten functions. Arguments: the percent to add to all of it, and the percent of it to add to one function.
#include <stdlib.h>

enum { kRounds = 100, kSteps = 60000, kCells = 1 << 16 };
static unsigned cells[kCells];

#define STAGE(number)                                             \
    __attribute__((noinline)) void stage##number(long steps) {    \
        unsigned long state = number;                             \
        while (steps--) {                                         \
            state = state * 6364136223846793005ul + 2 * number + 1; \
            cells[state >> 48] += state % 1000;                   \
        }                                                         \
    }
STAGE(0) STAGE(1) STAGE(2) STAGE(3) STAGE(4) STAGE(5) STAGE(6) STAGE(7) STAGE(8) STAGE(9)

int main(int count, char** words) {
    if (count != 3) return 2;
    void (*stages[])(long) = {stage0, stage1, stage2, stage3, stage4, stage5, stage6, stage7, stage8, stage9};
    long steps = kSteps + kSteps * atol(words[1]) / 100, extra = 10 * kSteps * atol(words[2]) / 100;
    for (int round = 0; round < kRounds; round++)
        for (int stage = 0; stage < 10; stage++) stages[stage](stage ? steps : steps + extra);
    volatile unsigned kept = cells[count];
    return kept & 0;
}
