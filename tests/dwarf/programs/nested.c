// Needs no library, so that it builds for any target.
#define INLINED static inline __attribute__((always_inline))

volatile unsigned sink;

INLINED void inner(unsigned value) {
    sink = value * 31 + 7;
}

INLINED void middle(unsigned value) {
    inner(value ^ sink);
    sink = sink >> 3;
}

__attribute__((noinline)) void callee(void) {
    sink = 1;
}

INLINED void calls_last(void) {
    callee();
}

__attribute__((noinline)) void outer(unsigned rounds) {
    while (rounds--) middle(rounds);
    calls_last();
    sink = 2;
}

int main(void) {
    outer(sink);
    return 0;
}
