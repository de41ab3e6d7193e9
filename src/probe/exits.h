/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How a lock function's result is seen: by probes on its exits, or by a return probe. That is
 * cheaper, but replaces the return address while the call lasts. A signal handler that unwinds
 * stops there. One that locks on another stack makes the kernel drop the real address, and kill the
 * thread when the call returns. Nothing shows beforehand whether a program will do either.
 */
#pragma once

enum exit_probes {
	/* A return probe only for a function whose exits cannot all be found. */
	EXIT_PROBES_PREFERRED,
	/* Such a function cannot be probed. */
	EXIT_PROBES_ONLY,
	/* Return probes, except on cancellation points and what shares their exits. */
	EXIT_PROBES_FEWEST,
};
