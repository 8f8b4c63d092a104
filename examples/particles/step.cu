#include "device_array.cuh"
#include "forces.cuh"

namespace {

__global__ void advance(Particle* particles, int count, int steps) {
  constexpr float kTimeStep = 0.01F;
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index >= count) return;
  Particle particle = particles[index];
  for (int step = 0; step < steps; ++step) {
    particle.velocity += kTimeStep * acceleration(particle);
    particle.position += kTimeStep * particle.velocity;
  }
  particles[index] = particle;
}

}  // namespace

void simulate(std::vector<Particle>& particles, int steps) {
  constexpr int kBlock = 256;
  const int count = static_cast<int>(particles.size());
  const DeviceArray<Particle> device(particles);
  advance<<<(count + kBlock - 1) / kBlock, kBlock>>>(device.data(), count, steps);
  check(cudaGetLastError());
  particles = device.to_host();
}
