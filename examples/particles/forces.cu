#include "forces.cuh"

namespace {
__constant__ float stiffness = 4.0F;
__constant__ float drag = 0.05F;
}  // namespace

// A damped spring that stiffens as it stretches.
__device__ float acceleration(Particle particle) {
  const float stretch = particle.position;
  return -stiffness * stretch * (1.0F + stretch * stretch) - drag * particle.velocity;
}
