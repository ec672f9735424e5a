/* The two devices that run on the host. */
#pragma once

#include "core/device.h"

/* Tuned kernels on a thread pool. DeviceOptions.isa caps their instruction set. */
extern const Device cpu_device;

/* The scalar oracle: one thread, double sums, no quantised activations. It runs every node,
 * fused or not, and every other device is tested against it. */
extern const Device reference_device;
