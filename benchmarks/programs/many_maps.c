// Like a JIT: maps, runs and names the given number of small pieces of code. Old ones are unmapped.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kLiveMaps = 20000 };

// It refers to nothing outside itself, so a copy runs anywhere.
__attribute__((section("spin_code"), noinline)) void spin(long count) {
    while (count--) __asm__ volatile("");
}
extern char __start_spin_code[], __stop_spin_code[];

int main(int argc, char** argv) {
    if (argc != 2) return 1;
    long count = atol(argv[1]), stride = 2 * sysconf(_SC_PAGESIZE), size = __stop_spin_code - __start_spin_code;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE* names = fopen(path, "w");
    // The gaps keep the kernel from merging neighbours.
    char* arena = mmap(NULL, count * stride, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!names || arena == MAP_FAILED) return 1;
    for (long piece = 0; piece < count; ++piece) {
        char* code = arena + piece * stride;
        if (mprotect(code, size, PROT_READ | PROT_WRITE | PROT_EXEC)) return 1;
        memcpy(code, __start_spin_code, size);
        __builtin___clear_cache(code, code + size);
        fprintf(names, "%lx %lx compiled_%ld\n", (unsigned long)code, size, piece);
        ((void (*)(long))code)(100000);
        if (piece >= kLiveMaps) munmap(code - kLiveMaps * stride, stride);
    }
    return fclose(names);
}
