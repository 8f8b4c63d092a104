cmake_minimum_required(VERSION 3.22)
set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "GPU architectures to compile for")
project(particles LANGUAGES CXX CUDA)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# step.cu calls a device function in forces.cu, which takes separable compilation.
add_library(motion STATIC forces.cu step.cu)
set_target_properties(motion PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)

add_library(analysis STATIC histogram.cu median.cu)

add_executable(particles main.cpp scene.cpp)
target_link_libraries(particles PRIVATE motion analysis)
