// Rust's standard library, and so multi-demangle, imports this one function from bcryptprimitives.dll, which Wine 8 lacks.
#include <windows.h>

#include <ntsecapi.h>

extern "C" __declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) {
    return RtlGenRandom(data, static_cast<ULONG>(size));
}
