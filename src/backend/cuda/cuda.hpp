#pragma once

#include "backend/backend.hpp"

namespace hone {

const Backend& cuda_backend();

}  // namespace hone
