# Sourced by each host's check, which names itself in $host. See docs/hosts.md.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
checkout=$PWD
work=$checkout/build/hosts/$host
mkdir -p "$work"

# Arguments come in pairs: a program, and what to install to get it.
need() {
    while (($#)); do
        command -v "$1" >/dev/null || { echo "$host: $1 is missing; install $2" >&2; exit 2; }
        shift 2
    done
}
need .venv/bin/offperf "offperf in .venv, with make demo"

quietly() {
    "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2; exit 1; }
}

install_packages() {
    quietly .venv/bin/python -m pip install --disable-pip-version-check "$@"
}

# Puts offperf in $work/site, with its extension built by CMake with these arguments. A second build is incremental.
build_offperf() {
    need cmake cmake make make
    [ -d "$work/tools/nanobind" ] || install_packages --target "$work/tools" nanobind
    quietly cmake -S . -B "$work/cmake" -DCMAKE_BUILD_TYPE=Release -DPython_EXECUTABLE="$checkout/.venv/bin/python" \
        -Dnanobind_DIR="$work/tools/nanobind/cmake" "$@"
    quietly cmake --build "$work/cmake"
    rm -rf "$work/site"
    mkdir "$work/site"
    tar -C src --exclude '_native*.so' -c offperf | tar -C "$work/site" -x
    quietly cmake --install "$work/cmake" --prefix "$work/site"
}

# Holds $work/offperf to this machine's own build, and to perf's answers. Arguments choose the parity cases.
check_offperf() {
    local sample=(-t diff -t annotate -t inline -t textpoke -t tracepoint -t arm64) status=0
    (($#)) || set -- "${sample[@]}"
    chmod +x "$work/offperf"
    .venv/bin/python tools/hosts/compare.py "$work/offperf" || status=1
    .ci/check-parity --command "$work/offperf" "$@" || status=1
    return $status
}
