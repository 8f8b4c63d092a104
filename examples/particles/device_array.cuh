#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <vector>

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

template <typename Item>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) { check(cudaMalloc(&items_, bytes())); }
  explicit DeviceArray(const std::vector<Item>& items) : DeviceArray(items.size()) {
    check(cudaMemcpy(items_, items.data(), bytes(), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(items_); }

  Item* data() const { return items_; }
  std::vector<Item> to_host() const {
    std::vector<Item> items(count_);
    check(cudaMemcpy(items.data(), items_, bytes(), cudaMemcpyDeviceToHost));
    return items;
  }

 private:
  size_t bytes() const { return count_ * sizeof(Item); }

  size_t count_;
  Item* items_ = nullptr;
};
