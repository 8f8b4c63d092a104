#pragma once

#include "particles.h"

__device__ float acceleration(Particle particle);
