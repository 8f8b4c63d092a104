#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "particles.h"

struct Speed {
  __device__ float operator()(Particle particle) const { return fabsf(particle.velocity); }
};

float median_speed(const std::vector<Particle>& particles) {
  const thrust::device_vector<Particle> device(particles.begin(), particles.end());
  thrust::device_vector<float> speeds(device.size());
  thrust::transform(device.begin(), device.end(), speeds.begin(), Speed());
  thrust::sort(speeds.begin(), speeds.end());
  return speeds[speeds.size() / 2];
}
