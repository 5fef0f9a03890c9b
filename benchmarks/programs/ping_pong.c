// Two processes pass a byte to and fro the given number of times: system calls and context switches.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
    int there[2], back[2];
    if (argc != 2 || pipe(there) || pipe(back)) return 1;
    // On one CPU, every pass is a switch.
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);

    char byte = 0;
    int is_child = fork() == 0;
    for (long rounds = atol(argv[1]); rounds > 0; --rounds) {
        int passed = is_child ? read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1
                              : write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
        if (!passed) return 1;
    }
    if (!is_child) wait(NULL);
    return 0;
}
