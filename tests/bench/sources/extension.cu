// A PyTorch extension with one small kernel.
#include <torch/extension.h>

__global__ void scale(float* values, int count) {
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index >= count) return;
  values[index] *= 1.5F;
}

torch::Tensor scaled(const torch::Tensor& input) {
  TORCH_CHECK(input.is_cuda(), "the input must be on a GPU");
  torch::Tensor output = input.contiguous().clone();
  const int count = static_cast<int>(output.numel());
  scale<<<(count + 255) / 256, 256>>>(output.data_ptr<float>(), count);
  return output;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, bindings) { bindings.def("scaled", &scaled); }
