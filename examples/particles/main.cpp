#include <iostream>

#include "particles.h"

int main() {
  try {
    std::vector<Particle> particles = make_scene(100'000);
    simulate(particles, 1000);
    std::cout << "median speed: " << median_speed(particles) << "\npositions:";
    for (const int count : position_histogram(particles, 8)) std::cout << ' ' << count;
    std::cout << '\n';
  } catch (const std::exception& error) {
    std::cerr << "particles: " << error.what() << '\n';
    return 1;
  }
}
