#pragma once

#include "measure/numerics.hpp"
#include "worker/device_session.hpp"

namespace hone {

/// Runs the back end's probes `arithmetic` and `dot_products`, built as any kernel is. They throw `MachineFault`.
Calculator calculator_of(DeviceSession& session);

}  // namespace hone
