// What the stand-in nvcc puts before every source: enough for a kernel and its launch.
// The attributes are GNU's, because the Linux front end reads the preprocessed text.
#pragma once

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  __host__ __device__ constexpr dim3(unsigned a = 1, unsigned b = 1, unsigned c = 1) : x(a), y(b), z(c) {}
};

extern "C" {
extern const uint3 __attribute__((device_builtin)) threadIdx;
extern const uint3 __attribute__((device_builtin)) blockIdx;
extern const dim3 __attribute__((device_builtin)) blockDim;
extern const dim3 __attribute__((device_builtin)) gridDim;
extern const int __attribute__((device_builtin)) warpSize;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, unsigned long long shared = 0, void* stream = 0);
}
