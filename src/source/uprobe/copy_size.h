/* SPDX-License-Identifier: GPL-2.0 */
/* How much of the stack the C library's probes copy, to find the callers behind wrappers. */
#pragma once

#include "source/kernel/recorder.h"

/* Looks at the files that the targets map, or that their command will. It is 0 for many. */
uint32_t copy_size_bytes(const struct recorder *recorder);
