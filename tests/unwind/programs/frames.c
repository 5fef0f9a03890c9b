// Frames of many shapes, for stepping through under QEMU. The test begins at `begin`, and ends when that returns.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))

volatile long sink = 1;
volatile double real = 1.5;

APART long leaf(long n) { return n * sink + 3; }

APART long crowded_leaf(long n) {
    long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink, i = sink, j = sink, k = sink;
    return ((((a * sink + b) * c + d) * e + f) * g + h) * i + j * k + n * a * b;
}

APART long early_exit(long n) {
    if (n < 2) return n;
    return leaf(n) * early_exit(n - 1) + n;
}

APART long tail_call(long n) { return leaf(n + leaf(n)); }

APART long floating(long n) {
    double kept = real * n;
    return kept * leaf(n) + kept;
}

APART long large(long n) {
    volatile char room[1500];
    room[n] = 1;
    return leaf(n) + room[n];
}

APART long growing(long n) {
    volatile char *room = alloca(16 * n + sink);
    room[0] = 1;
    return crowded_leaf(n) + room[0];
}

APART long aligned(long n) {
    volatile char room[64] __attribute__((aligned(64)));
    room[n] = 1;
    return leaf(n) + room[n];
}

// On x86 such a frame is found through a saved pointer, which only version 3 of SFrame can say.
APART long aligned_and_growing(long n) {
    volatile char fixed[64] __attribute__((aligned(64))), room[n];
    room[0] = fixed[0] = 1;
    return leaf(n) + room[0] + fixed[0];
}

APART long variadic(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    long sum = 0;
    while (count--) sum += leaf(va_arg(arguments, long));
    va_end(arguments);
    return sum;
}

APART long choosing(long n) {
    switch (n) {
    case 0: return leaf(7) + 1;
    case 1: return floating(n) + 2;
    case 2: return large(n) * 3;
    case 3: return tail_call(n) - 4;
    case 4: return growing(n) ^ 5;
#ifdef REALIGNED
    case 5: return aligned_and_growing(n) + 6;
#else
    case 5: return aligned(n) + 6;
#endif
    case 6: return variadic(2, n, n) + 7;
    case 7: return early_exit(3) + 8;
    default: abort();
    }
}

APART int compare(const void *a, const void *b) { return leaf(*(const int *)a) - *(const int *)b; }

APART void in_the_c_library(void) {
    int numbers[] = {9, 2, 5};
    char text[40];
    qsort(numbers, 3, sizeof *numbers, compare);
    snprintf(text, sizeof text, "%d %s", numbers[sink & 1], "x");
    sink += strlen(text) > 99;
}

APART void *begin(void *unused) {
    for (long n = sink - 1; n < 8; n++) real += choosing(n) & 1;
#ifdef LIBRARY
    in_the_c_library();
#endif
    return unused;
}

APART void handler(int number) { sink += begin(0) != 0; }

int main(void) {
    // The test learns the mappings from this.
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;) putchar(letter);
    fflush(stdout);
#if defined THREAD
    pthread_t thread;
    pthread_create(&thread, 0, begin, 0);
    pthread_join(thread, 0);
#elif defined FIBRE
    static ucontext_t home, fibre;
    static long stack[4096];
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = memset(stack, 1, sizeof stack), .ss_size = sizeof stack / 2};
    fibre.uc_link = &home;
    makecontext(&fibre, (void (*)(void))handler, 1, 0);
    swapcontext(&home, &fibre);
#elif defined SIGNAL && defined __s390x__
    // QEMU has no vDSO, so the program brings the same trampolines.
    asm("j 1f; restore: svc 119; .org restore + 16; restore_rt: svc 173; .org restore + 32; 1:");
    extern char restore[], restore_rt[];
    long action[] = {(long)handler, SIGNAL | 0x04000000, (long)(SIGNAL ? restore_rt : restore), 0};
    syscall(SYS_rt_sigaction, SIGUSR1, action, 0, 8);
    raise(SIGUSR1);
#elif defined SIGNAL
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SIGNAL}, 0);
    raise(SIGUSR1);
#else
    sink += begin(0) != 0;
#endif
    return 0;
}
