cmake_minimum_required(VERSION 3.22)
project(voxjax LANGUAGES NONE)

option(VOXJAX_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
if(NOT DEFINED VOXJAX_CUDA OR DEFINED ENV{VOXJAX_CUDA})  # ON, OFF, or empty for where there is a card
  set(VOXJAX_CUDA "$ENV{VOXJAX_CUDA}")
endif()

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
endif()
# The kernels use the vector extensions that GCC and Clang share.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR WIN32)
  message(WARNING "Neither GCC nor Clang was found: voxjax will use its portable kernels.")
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('jaxlib').submodule_search_locations[0])"
  OUTPUT_VARIABLE JAXLIB_DIRECTORY OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Threads REQUIRED)

set(source ${PROJECT_SOURCE_DIR}/jaxcore/native/src)

# Each kernel's buffers and settings, as structs. See kernels.toml.
set(generated ${PROJECT_BINARY_DIR}/CMakeFiles/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source}/../declarations.py)
execute_process(COMMAND "${Python_EXECUTABLE}" -I ${source}/../declarations.py
                OUTPUT_VARIABLE declared COMMAND_ERROR_IS_FATAL ANY)
file(CONFIGURE OUTPUT ${generated}/declared.h CONTENT "${declared}" @ONLY)

# Writes a source file with a digest of the C++ beside a library, which its loader checks.
# `jaxcore/native/loading.py` computes the same.
function(write_digest folder file)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.h ${folder}/*.cc ${folder}/*.cu
       ${folder}/*.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  set(digests "")
  foreach(each IN LISTS sources)
    file(SHA256 ${each} digest)
    list(APPEND digests ${digest})
  endforeach()
  list(SORT digests)
  string(SHA256 digest "${digests}")
  file(CONFIGURE OUTPUT ${file} CONTENT [[
extern "C" __attribute__((visibility("default"))) const char* voxjax_source_digest() {
  return "@digest@";
}
]])
endfunction()

function(add_loadable target destination)
  set(digest_file ${PROJECT_BINARY_DIR}/CMakeFiles/${target}_digest.cc)
  write_digest(${PROJECT_SOURCE_DIR}/${destination}/src ${digest_file})
  add_library(${target} MODULE ${ARGN} ${digest_file})
  if(SKBUILD_STATE STREQUAL "editable")  # such an install reads the checkout itself
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                               ${PROJECT_SOURCE_DIR}/${destination})
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX ".so" CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -std=c++20 "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
  if(VOXJAX_SANITIZE)
    set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${sanitize} -O1 -g1)
    target_link_options(${target} PRIVATE ${sanitize})
  endif()
  install(TARGETS ${target} DESTINATION ${destination})
endfunction()

function(add_handlers target destination)
  add_loadable(${target} ${destination} ${ARGN})
  target_include_directories(${target} PRIVATE ${source} ${generated})
  target_include_directories(${target} SYSTEM PRIVATE ${JAXLIB_DIRECTORY}/include)
  target_link_libraries(${target} PRIVATE Threads::Threads)
endfunction()

# Each instruction set gets a library of its own. In a shared one the linker could hand the AVX2
# copy of an inline function to a processor that cannot run it.
function(add_kernels instruction_set)
  set(target voxjax_${instruction_set})
  file(GLOB kernels ${source}/*/kernels.cc)
  add_handlers(${target} jaxcore/native ${source}/cpu.cc ${kernels})
  if(APPLE)  # Python's own functions are found when the library is loaded
    target_link_options(${target} PRIVATE -undefined dynamic_lookup)
  endif()
  # Unfused arithmetic gives the same bits on every processor. Integers wrap because idle lanes
  # compute on whatever they hold, and vectors alias arrays of their elements.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -fwrapv
                                           -fno-strict-aliasing -Wno-psabi ${ARGN})
endfunction()

set(codecs ${PROJECT_SOURCE_DIR}/pipelines/formats/native/src)
add_loadable(voxjax_codecs pipelines/formats/native ${codecs}/hytale/light.cc
             ${codecs}/hytale/read.cc ${codecs}/minecraft/batch.cc ${codecs}/minecraft/nbt.cc)
target_include_directories(voxjax_codecs PRIVATE ${codecs} ${source})
target_link_libraries(voxjax_codecs PRIVATE Threads::Threads)

set(baselines ${PROJECT_SOURCE_DIR}/pipelines/bench/src)
add_handlers(voxjax_baselines_cpu pipelines/bench ${baselines}/cpu.cc)

add_kernels(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  # Generic tuning copies vectors in halves, and reading them back whole then stalls.
  add_kernels(avx2 -mavx2 -mbmi -mbmi2 -mpopcnt -mtune=skylake)
  add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi -mbmi2 -mpopcnt
              -mtune=skylake-avx512 -Wno-maybe-uninitialized -Wno-uninitialized)
endif()

# The CUDA twins take minutes to build, so unless they are asked for they need a card.
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                OUTPUT_VARIABLE cards ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" cards "${cards}")
if(VOXJAX_SANITIZE OR NOT (VOXJAX_CUDA OR (cards AND VOXJAX_CUDA STREQUAL "")))
  return()
endif()
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code, since a driver that is older than the compiler refuses PTX. A build for any
    # machine has each generation from Turing on. PTX serves cards that are newer than the compiler.
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    set(wanted "75|80|90|100|120")
    if(NOT VOXJAX_CUDA)
      string(REGEX REPLACE "[.\n]" "" wanted "${cards}")
      string(REPLACE ";" "|" wanted "${wanted}")
    endif()
    string(REGEX MATCHALL "sm_(${wanted})\n" CMAKE_CUDA_ARCHITECTURES "${known}")
    list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "sm_([0-9]+)\n" "\\1-real")
    if(VOXJAX_CUDA OR NOT CMAKE_CUDA_ARCHITECTURES)
      list(APPEND CMAKE_CUDA_ARCHITECTURES 75-virtual)
    endif()
  endif()
  enable_language(CUDA)
  # Otherwise CMake puts the C++ compiler's default standard after ours, where the two differ.
  set(CMAKE_CUDA_STANDARD_DEFAULT "")
endif()
if(NOT CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)  # the first with C++20
  if(VOXJAX_CUDA)
    message(FATAL_ERROR "VOXJAX_CUDA=ON needs nvcc 12 or later on the PATH.")
  endif()
  message(WARNING "nvcc 12 or later was not found: the GPU will use the portable kernels.")
  return()
endif()
file(GLOB twins ${source}/cuda/*.cu)
add_handlers(voxjax_cuda jaxcore/native ${source}/cuda/handlers.cc ${twins})
add_handlers(voxjax_baselines_cuda pipelines/bench ${baselines}/cuda.cc ${baselines}/launch.cu)
# Unfused arithmetic gives the CPU's bits. A call into host code must not be a mere warning.
set(flags --fmad=false --expt-relaxed-constexpr --Werror=cross-execution-space-call)
foreach(target voxjax_cuda voxjax_baselines_cuda)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endforeach()
