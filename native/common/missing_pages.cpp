// Reading a mapped file past its end, after someone has truncated it, raises SIGBUS. A Python handler alone cannot
// help: it runs only between bytecodes, and the faulting instruction would be retried for ever. So the missing page
// is replaced by zeros, which lets the loop at hand finish, and Python's handler then stops the command.
#include "common/python.hpp"

#ifndef _WIN32
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#endif

namespace offperf {
namespace {

#ifdef _WIN32
void survive_missing_pages() {}
#else
struct sigaction python_action;
std::uintptr_t page_size;

void replace_page(int number, siginfo_t* info, void*) {
    void* page = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(info->si_addr) & ~(page_size - 1));
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
        python_action.sa_handler(number);
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void survive_missing_pages() {
    page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    struct sigaction action = {};
    action.sa_sigaction = replace_page;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &python_action);
}
#endif

}  // namespace

void bind_missing_pages(nb::module_& module) { module.def("survive_missing_pages", survive_missing_pages); }

}  // namespace offperf
