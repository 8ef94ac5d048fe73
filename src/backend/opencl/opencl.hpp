#pragma once

#include "backend/backend.hpp"

namespace hone {

const Backend& opencl_backend();

}  // namespace hone
