#include <random>

#include "particles.h"

std::vector<Particle> make_scene(int count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> spread(-1.0F, 1.0F);
  std::vector<Particle> particles(count);
  for (Particle& particle : particles) particle = {spread(random), spread(random)};
  return particles;
}
