cmake_minimum_required(VERSION 3.18...3.30)
project(streamapi LANGUAGES CXX)

option(STREAMAPI_WERROR "Treat warnings as errors" OFF)
option(STREAMAPI_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
set(STREAMAPI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${STREAMAPI_WERROR}>:-Werror>)
if(STREAMAPI_SANITIZE)
  add_compile_options(-fsanitize=${STREAMAPI_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${STREAMAPI_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     scan/*.cpp topics/*.cpp encode/*.cpp rules/*.cpp parsers/*.cpp select/*.cpp stages/*.cpp
     sketches/*.cpp sinks/*.cpp checks/*.cpp fanout/*.cpp)
add_library(core OBJECT ${core_sources})
target_include_directories(core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
# Most files take longer to read these than to compile.
target_precompile_headers(core PRIVATE
  <algorithm> <array> <atomic> <bit> <charconv> <cmath> <deque> <memory> <mutex> <optional> <span>
  <stdexcept> <string> <unordered_map> <unordered_set> <variant> <vector>)

if(SKBUILD)
  add_subdirectory(python)
elseif(STREAMAPI_FUZZ)
  target_compile_options(core PRIVATE -fsanitize=fuzzer-no-link)
  add_subdirectory(fuzz)
else()
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()
