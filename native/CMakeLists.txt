cmake_minimum_required(VERSION 3.18...3.30)
project(streamapi LANGUAGES CXX)

option(STREAMAPI_WERROR "Treat warnings as errors" OFF)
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
     scan/*.cpp formats/*.cpp rules/*.cpp encode/*.cpp topics/*.cpp sketches/*.cpp)
add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

if(SKBUILD)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS python/*.cpp)
  pybind11_add_module(_native NO_EXTRAS ${binding_sources})
  target_link_libraries(_native PRIVATE core)
  install(TARGETS _native DESTINATION streamapi)
else()
  enable_testing()
  add_subdirectory(bench)
endif()
