/* SPDX-License-Identifier: GPL-2.0 */
/* Each test_*.c is one program: it defines unit_add_tests(), and main.c runs them. */
#pragma once

#include <check.h>

void unit_add_tests(TCase *tests);
