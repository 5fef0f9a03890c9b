# The extension and the libFuzzer harnesses, from one set of objects built with ASan, UBSan and coverage. Needs Clang.
cmake_minimum_required(VERSION 3.18)
project(offperf_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# The vptr and function checks need a runtime that Atheris does not load together with ASan's.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
file(GLOB_RECURSE loop_sources CONFIGURE_DEPENDS ../native/*.cpp)
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS ../native/*/bind.cpp ../native/module.cpp
  ../native/common/missing_pages.cpp)
list(REMOVE_ITEM loop_sources ${binding_sources})
include_directories(../native)

add_library(loops STATIC ${loop_sources})
set_target_properties(loops PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(loops PUBLIC -gline-tables-only PRIVATE -O1 ${sanitizers} -fsanitize=fuzzer-no-link)

nanobind_add_module(_native NOSTRIP NOMINSIZE ${binding_sources})
target_compile_options(_native PRIVATE ${sanitizers})
target_link_libraries(_native PRIVATE loops)

foreach(target cfi demangle dwarf frames intel_pt spe symbol_lists)
  add_executable(${target} targets/${target}.cpp)
  target_compile_options(${target} PRIVATE -O1 ${sanitizers} -fsanitize=fuzzer)
  target_link_options(${target} PRIVATE ${sanitizers} -fsanitize=fuzzer)
  target_link_libraries(${target} PRIVATE loops)
endforeach()
