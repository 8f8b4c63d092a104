#include <cub/device/device_histogram.cuh>

#include "device_array.cuh"
#include "particles.h"

std::vector<int> position_histogram(const std::vector<Particle>& particles, int bins) {
  std::vector<float> positions;
  positions.reserve(particles.size());
  for (const Particle& particle : particles) positions.push_back(particle.position);
  const DeviceArray<float> samples(positions);
  const DeviceArray<int> counts(bins);

  // CUB's first call only says how much scratch space it needs.
  size_t scratch_size = 0;
  const auto count = [&](void* scratch) {
    check(cub::DeviceHistogram::HistogramEven(scratch, scratch_size, samples.data(), counts.data(), bins + 1,
                                              -1.0F, 1.0F, static_cast<int>(positions.size())));
  };
  count(nullptr);
  const DeviceArray<char> scratch(scratch_size);
  count(scratch.data());
  return counts.to_host();
}
