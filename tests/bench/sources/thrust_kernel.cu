// An everyday file: one small kernel and its host code, under Thrust's headers.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

__global__ void scale(float* values, int count) {
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index >= count) return;
  values[index] *= 1.5F;
}

float scaled_sum(int count) {
  thrust::device_vector<float> values(count, 1.0F);
  scale<<<(count + 255) / 256, 256>>>(thrust::raw_pointer_cast(values.data()), count);
  return thrust::reduce(values.begin(), values.end());
}
