"""The names of system calls. Their numbers differ from one architecture to the next."""

from functools import cache
from importlib import import_module

from offperf.arch.registers import Arch, arch_of_name

_TABLES = {
    Arch.X86_64: ("x86_64", "i386"),
    Arch.I386: ("i386", "i386"),
    Arch.AARCH64: ("arm64", "arm"),
    Arch.ARM: ("arm", "arm"),
    Arch.RISCV64: ("riscv64", "riscv32"),
    Arch.RISCV32: ("riscv32", "riscv32"),
    Arch.POWERPC: ("powerpc64", "powerpc"),
    Arch.S390: ("s390x", "s390"),
    Arch.MIPS: ("mips64", "mipso32"),
    Arch.LOONGARCH: ("loongarch64", "loongarch64"),
    Arch.CSKY: ("csky", "csky"),
}
"""For 64-bit and for 32-bit processes."""


@cache
def system_call_names(machine: str, *, is_32_bit: bool = False) -> dict[int, str]:
    """By number, for a machine as `uname -m` names it. Empty if that is not known."""
    if (tables := _TABLES.get(arch_of_name(machine))) is None:
        return {}
    # Its class asks for the host's name in a way that Windows lacks, so its tables are read directly.
    import system_calls

    table = tables[is_32_bit or machine in ("ppc", "ppcle", "s390", "mips", "mipsel")]
    numbers = getattr(import_module(f"{system_calls.__name__}.tables.{table}"), f"syscalls_{table}")
    return {number: name for name, number in numbers.items()}


_ERRORS = """
EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK EBUSY EEXIST EXDEV
ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK EPIPE EDOM ERANGE EDEADLK
ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP - ENOMSG EIDRM ECHRNG EL2NSYNC EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT
EBADE EBADR EXFULL ENOANO EBADRQC EBADSLT - EBFONT ENOSTR ENODATA ETIME ENOSR ENONET ENOPKG EREMOTE ENOLINK EADV
ESRMNT ECOMM EPROTO EMULTIHOP EDOTDOT EBADMSG EOVERFLOW ENOTUNIQ EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX
ELIBEXEC EILSEQ ERESTART ESTRPIPE EUSERS ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT
ESOCKTNOSUPPORT EOPNOTSUPP EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE EADDRNOTAVAIL ENETDOWN ENETUNREACH ENETRESET
ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH
EALREADY EINPROGRESS ESTALE EUCLEAN ENOTNAM ENAVAIL EISNAM EREMOTEIO EDQUOT ENOMEDIUM EMEDIUMTYPE ECANCELED ENOKEY
EKEYEXPIRED EKEYREVOKED EKEYREJECTED EOWNERDEAD ENOTRECOVERABLE ERFKILL EHWPOISON
"""
_KERNEL_ERRORS = "ERESTARTSYS ERESTARTNOINTR ERESTARTNOHAND ENOIOCTLCMD ERESTART_RESTARTBLOCK"
"""From 512 on. A program never sees them, but a tracepoint does."""
_LAST_COMMON_ERROR = 34


def error_name(machine: str, number: int) -> str:
    """Linux's name for an errno, whatever the host calls it."""
    names = dict(enumerate(_ERRORS.split(), 1))
    if machine.startswith(("mips", "sparc", "alpha", "parisc")) and number > _LAST_COMMON_ERROR:
        names = {}
    name = (names | dict(enumerate(_KERNEL_ERRORS.split(), 512))).get(number, "-")
    return f"errno {number}" if name == "-" else name
