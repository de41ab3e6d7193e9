/* SPDX-License-Identifier: GPL-2.0 */
/* splat doctor: what works on this machine, and how to fix the rest. It changes nothing. */
#pragma once

#include "base/base.h"

/* Returns the exit status: 0 if some engine works. */
int doctor_run(FILE *out);
