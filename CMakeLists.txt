cmake_minimum_required(VERSION 3.18)
project(offperf LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NOSTRIP ${sources})
target_include_directories(_native PRIVATE native)
if(MSVC)
  # C5030 is about the gnu:: attributes, which are only hints.
  target_compile_options(_native PRIVATE /permissive- /utf-8 /wd5030)
else()
  # A fused multiply-add rounds otherwise, and no result may depend on the processor.
  target_compile_options(_native PRIVATE -Wall -Wextra -ffp-contract=off)
endif()

install(TARGETS _native LIBRARY DESTINATION offperf)
