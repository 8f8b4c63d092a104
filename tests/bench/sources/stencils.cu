// A heavy file without CUB or Thrust, which put the list of architectures into their symbols.
#include <utility>

template <int kRadius, int kTile>
__global__ void blur(const float* in, const float* weights, float* out, int width) {
  const int origin = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x) * kTile;
  float sums[kTile] = {};
#pragma unroll
  for (int row = -kRadius; row <= kRadius; ++row) {
#pragma unroll
    for (int column = -kRadius; column <= kRadius; ++column) {
#pragma unroll
      for (int cell = 0; cell < kTile; ++cell) {
        sums[cell] += weights[row * 16 + column] * in[origin + row * width + column + cell];
      }
    }
  }
#pragma unroll
  for (int cell = 0; cell < kTile; ++cell) out[origin + cell] = tanhf(sums[cell] * 1.5F);
}

template <int... kVariants>
void blur_variant(int variant, float* data, int width, std::integer_sequence<int, kVariants...>) {
  void (*const kernels[])(const float*, const float*, float*,
                          int) = {blur<2 + kVariants % 3, 4 + kVariants / 3>...};
  kernels[variant]<<<64, 256>>>(data, data, data, width);
}

void blur_image(int variant, float* data, int width) {
  blur_variant(variant, data, width, std::make_integer_sequence<int, 27>());
}
