#pragma once

#include <vector>

struct Particle {
  float position;
  float velocity;
};

// The same particles on every run.
std::vector<Particle> make_scene(int count);

// These run on the GPU, and throw if there is none.
void simulate(std::vector<Particle>& particles, int steps);
float median_speed(const std::vector<Particle>& particles);
std::vector<int> position_histogram(const std::vector<Particle>& particles, int bins);
