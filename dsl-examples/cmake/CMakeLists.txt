# Calls a kernel from C++. KERNEL_DIR is where `asc-build build -p dsl-examples --emit lib` wrote its files.
cmake_minimum_required(VERSION 3.16)
project(argsort_example CXX)

set(KERNEL_DIR "${CMAKE_CURRENT_SOURCE_DIR}/../../target/asc/dsl-examples" CACHE PATH "The kernels' headers and libraries")
set(CANN_DIR "$ENV{ASCEND_HOME_PATH}" CACHE PATH "The CANN toolkit")

add_executable(argsort_example main.cpp)
target_compile_features(argsort_example PRIVATE cxx_std_17)
target_include_directories(argsort_example PRIVATE "${KERNEL_DIR}" "${CANN_DIR}/include")
target_link_directories(argsort_example PRIVATE "${KERNEL_DIR}" "${CANN_DIR}/lib64")
target_link_libraries(argsort_example PRIVATE argsort_rows ascendcl)
