/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

/*
 * Declares wrap_NAME(), which gets every call of NAME() in the program and its libraries, and
 * real_NAME(), the original. standalone.mk finds these lines, and tells the linker.
 */
#define WRAP(name)                                             \
	__typeof__(name) wrap_##name __asm__("__wrap_" #name); \
	__typeof__(name) real_##name __asm__("__real_" #name)
